export const BLUE = "#5cc8ff";
export const AMBER = "#ffbe5c";
export const GREEN = "#5fdca4";
export const RED = "#ff6b81";
export const VIOLET = "#b79cff";
export const GREY = "#7686a3";

const COLOURS = [AMBER, GREEN, "#ff8098", VIOLET, "#d8e06a", "#ff9a62", "#4fd6d6", "#f29bf0", "#7fa0ff", "#c9b79c"];

/** Gives each name a colour that it keeps. */
export class Palette {
  /** @type {Map<string, string>} */
  #given = new Map();

  /** @param {string} name */
  of(name) {
    const colour = this.#given.get(name) ?? COLOURS[this.#given.size % COLOURS.length];
    this.#given.set(name, colour);
    return colour;
  }
}
