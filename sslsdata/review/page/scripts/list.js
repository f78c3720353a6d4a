// A list of rows of one height, of which only the visible ones exist.

const TALLEST_ELEMENT = 8e6; // Browsers cut off taller ones, so longer lists scroll in proportion.

class VirtualList {
  #window = html("div", { class: "rows", role: "list" });
  #spacer = html("div", { class: "spacer" }, this.#window);
  items = [];

  constructor(element, rowHeight, render) {
    Object.assign(this, { element, rowHeight, render });
    element.append(this.#spacer);
    element.addEventListener("scroll", () => this.refresh());
    new ResizeObserver(() => this.refresh()).observe(element);
  }

  show(items) {
    this.items = items;
    this.#spacer.style.height = `${Math.min(items.length * this.rowHeight, TALLEST_ELEMENT)}px`;
    this.element.scrollTop = 0;
    this.refresh();
  }

  reveal(index) {
    const top = index * this.rowHeight;
    const lowest = top + 2 * this.rowHeight - this.element.clientHeight;
    const now = this.element.scrollTop * this.#scale;
    this.element.scrollTop = clamp(now, lowest, top - this.rowHeight) / this.#scale;
    this.refresh();
  }

  get #scale() {
    const [full, seen] = [this.items.length * this.rowHeight, this.element.clientHeight];
    return full > TALLEST_ELEMENT ? (full - seen) / (TALLEST_ELEMENT - seen) : 1;
  }

  refresh() {
    const { scrollTop, clientHeight } = this.element;
    const top = scrollTop * this.#scale;
    const first = Math.max(Math.floor(top / this.rowHeight) - 2, 0);
    const rows = this.items.slice(first, Math.ceil((top + clientHeight) / this.rowHeight) + 2).map((item, at) => {
      const position = { "aria-posinset": first + at + 1, "aria-setsize": this.items.length };
      const row = html("div", { role: "listitem", ...position }, this.render(item));
      row.style.height = `${this.rowHeight}px`;
      return row;
    });
    this.#window.replaceChildren(...rows);
    this.#window.style.top = `${scrollTop - top + first * this.rowHeight}px`;
  }
}
