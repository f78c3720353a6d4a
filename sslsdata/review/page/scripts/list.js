// A list of rows of one height, of which only the visible ones exist.

const TALLEST_ELEMENT = 8e6; // Browsers cut off taller ones, so longer lists scroll in proportion.

class VirtualList {
  #window = html("div", { class: "rows", role: "list" });
  #spacer = html("div", { class: "spacer" }, this.#window);
  #rows = new Map();
  items = [];

  constructor(element, rowHeight, render) {
    Object.assign(this, { element, rowHeight, render });
    element.append(this.#spacer);
    element.addEventListener("scroll", () => this.#draw());
    new ResizeObserver(() => this.refresh()).observe(element);
  }

  show(items) {
    this.items = items;
    this.#spacer.style.height = `${Math.min(items.length * this.rowHeight, TALLEST_ELEMENT)}px`;
    this.element.scrollTop = 0;
    this.refresh();
  }

  refresh() {
    this.#rows.clear();
    this.#window.replaceChildren();
    this.#draw();
  }

  reveal(index) {
    const top = index * this.rowHeight;
    const lowest = top + 2 * this.rowHeight - this.element.clientHeight;
    const now = this.element.scrollTop * this.#scale;
    this.element.scrollTop = clamp(now, lowest, top - this.rowHeight) / this.#scale;
    this.#draw();
  }

  get #scale() {
    const [full, seen] = [this.items.length * this.rowHeight, this.element.clientHeight];
    return full > TALLEST_ELEMENT ? (full - seen) / (TALLEST_ELEMENT - seen) : 1;
  }

  // Rows that stay in view are left in place, so that they keep the keyboard's focus.
  #draw() {
    const { scrollTop, clientHeight } = this.element;
    if (!clientHeight) return;
    const top = scrollTop * this.#scale;
    const first = Math.max(Math.floor(top / this.rowHeight) - 2, 0);
    const last = Math.min(Math.ceil((top + clientHeight) / this.rowHeight) + 2, this.items.length);
    for (const [index, row] of this.#rows) {
      if (index >= first && index < last) continue;
      row.remove();
      this.#rows.delete(index);
    }
    for (let index = last - 1; index >= first; index--) {
      if (this.#rows.has(index)) continue;
      const position = { "aria-posinset": index + 1, "aria-setsize": this.items.length };
      const row = html("div", { role: "listitem", ...position }, this.render(this.items[index]));
      row.style.height = `${this.rowHeight}px`;
      this.#window.insertBefore(row, this.#rows.get(index + 1) ?? null);
      this.#rows.set(index, row);
    }
    this.#window.style.top = `${scrollTop - top + first * this.rowHeight}px`;
  }
}
