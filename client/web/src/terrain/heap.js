/**
 * A binary heap.
 * @template Item
 */
export class Heap {
  /** @type {Item[]} */
  #heap = [];
  #precedes;

  /** @param {(one: Item, other: Item) => boolean} precedes */
  constructor(precedes) {
    this.#precedes = precedes;
  }

  /** @param {Item} item */
  push(item) {
    let at = this.#heap.length;
    for (; at > 0 && this.#precedes(item, this.#heap[(at - 1) >> 1]); at = (at - 1) >> 1) {
      this.#heap[at] = this.#heap[(at - 1) >> 1];
    }
    this.#heap[at] = item;
  }

  /** @returns {Item | undefined} */
  pop() {
    const heap = this.#heap;
    const [first, last] = [heap[0], heap.pop()];
    if (!last || heap.length === 0) return last;
    let at = 0;
    for (let child; (child = 2 * at + 1) < heap.length; at = child) {
      if (child + 1 < heap.length && this.#precedes(heap[child + 1], heap[child])) child++;
      if (!this.#precedes(heap[child], last)) break;
      heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
  }
}
