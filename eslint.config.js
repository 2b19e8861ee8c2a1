import js from "@eslint/js";
import globals from "globals";

const NODE_FILES = ["*.js", ".ci/**", "benches/**", "tests/**", "client/web/test/**", "client/web/scripts/**"];

const MARKUP_SINKS = ["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
  property,
  message: "Players' text must stay text: build nodes, and set textContent.",
}));

export default [
  { ignores: ["**/target/", "client/web/types/"] },
  js.configs.recommended,
  {
    // Tests too, since they hand functions to the page.
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: ["error", "smart"],
      "no-restricted-properties": ["error", ...MARKUP_SINKS],
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  { files: NODE_FILES, languageOptions: { globals: globals.node } },
];
