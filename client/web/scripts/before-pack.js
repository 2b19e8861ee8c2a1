// npm packs neither links nor files from outside the package, and tsc leaves stale types behind.

import { copyFileSync, rmSync } from "node:fs";

for (const licence of ["LICENSE-APACHE", "LICENSE-MIT"]) copyFileSync(`../../${licence}`, licence);
rmSync("types", { recursive: true, force: true });
