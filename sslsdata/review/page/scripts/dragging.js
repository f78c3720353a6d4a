// The pointer on the close-up: it moves an edge or the whole span, and anywhere else the playhead.

const BODY = 2;
const EDGE_PIXELS = 10;
// A hand wobbles this far in a click, and overshoots this far when it aims at a neighbour.
const WOBBLE_PIXELS = 5;

class Dragging {
  #held = null; // { grip, x, frame, span }, where `span` is set once the pointer has really moved

  constructor(canvas) {
    canvas.onpointerdown = (event) => event.button === 0 && this.#grab(event);
    canvas.onpointermove = (event) => this.#pull(event);
    canvas.onpointerup = () => this.#letGo();
    canvas.onlostpointercapture = () => this.cancel();
  }

  get isActive() {
    return Boolean(this.#held);
  }

  // Null while the span would be empty, so that the old one shows.
  get span() {
    return this.#held?.span && lengthOf(this.#held.span) > 0 ? this.#held.span : null;
  }

  cancel() {
    this.#held = null;
  }

  #gripUnder(event) {
    const { closeUp, span } = review;
    const x = closeUp.x(closeUp.frameAt(event));
    const [start, end] = span.map((frame) => closeUp.x(frame));
    const [toStart, toEnd] = [Math.abs(start - x), Math.abs(end - x)];
    if (Math.min(toStart, toEnd) <= EDGE_PIXELS) return toStart < toEnd ? START : END;
    return start < x && x < end && event.offsetY >= closeUp.spanTop ? BODY : null;
  }

  #grab(event) {
    const { closeUp, span, player } = review;
    const [grip, frame] = [this.#gripUnder(event), closeUp.frameAt(event)];
    this.#held = { grip, x: event.clientX, frame, span: null };
    event.target.setPointerCapture(event.pointerId);
    player.seek(grip === START || grip === END ? span[grip] - grip : frame);
  }

  #pull(event) {
    const { closeUp, span, player, sentence } = review;
    const held = this.#held;
    const grip = held ? held.grip : this.#gripUnder(event);
    event.target.classList.toggle("over-edge", EDGES.includes(grip));
    if (!held) return;
    if (grip === null) return player.seek(closeUp.frameAt(event));
    if (!held.span && Math.abs(event.clientX - held.x) <= WOBBLE_PIXELS) return;
    const edges = grip === BODY ? EDGES : [grip];
    const room = roomOf(sentence);
    const wanted = Math.round(closeUp.frameAt(event) - held.frame);
    const fitting = clamp(wanted, room[START] - span[edges[0]], room[END] - span[edges.at(-1)]);
    const shift = Math.abs(closeUp.x(wanted) - closeUp.x(fitting)) <= 2 * WOBBLE_PIXELS ? fitting : wanted;
    held.span = span.map((frame, edge) => (edges.includes(edge) ? frame + shift : frame));
    player.seek(held.span[edges[0]] - edges[0]);
  }

  #letGo() {
    const held = this.#held;
    this.cancel();
    if (held?.span) review.move(held.grip === BODY ? EDGES : [held.grip], held.span);
  }
}
