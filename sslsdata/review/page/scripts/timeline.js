// Draws part of a video's clock: the scorer's evidence, the caption times, the spans, spotted words and a scale.

const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600];

class Timeline {
  #colours = {};

  // `range` is the span of the clock that the canvas covers.
  constructor(canvas, video, range) {
    Object.assign(this, { canvas, video, range, width: canvas.clientWidth, height: canvas.clientHeight });
    canvas.width = this.width * devicePixelRatio;
    canvas.height = this.height * devicePixelRatio;
    this.pen = canvas.getContext("2d");
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.font = "11px system-ui, sans-serif";
    this.hasScale = this.height > 30;
    this.bottom = this.height - (this.hasScale ? 16 : 0);
    this.spanTop = Math.round(this.bottom * 0.6);
  }

  x(frame) {
    return ((frame - this.range[0]) / (this.range[1] - this.range[0])) * this.width;
  }

  frameAt(event) {
    const share = (event.clientX - this.canvas.getBoundingClientRect().left) / this.width;
    return this.range[0] + clamp(share, 0, 1) * (this.range[1] - this.range[0]);
  }

  // `current` is drawn at `span`, over the others. The close-up has `handles`, for the edges that are placed.
  draw({ current = null, span = null, playhead = null, handles = null } = {}) {
    if (!this.width) return;
    this.pen.clearRect(0, 0, this.width, this.height);
    const inView = (other) => other && other[1] > this.range[0] && other[0] < this.range[1];
    const spanHeight = this.bottom - this.spanTop;
    if (span) this.#bar(span, 0, this.bottom, "selection");
    for (const piece of this.video.pieces.filter((piece) => inView([piece.start, piece.end]))) {
      this.#evidence(piece);
      for (const sentence of piece.sentences) {
        const isCurrent = sentence === current;
        if (inView(sentence.cue)) this.#bar(sentence.cue, this.spanTop - 6, 3, isCurrent ? "ink" : "cue");
        if (isCurrent || !inView(shownSpan(sentence))) continue;
        this.pen.globalAlpha = current ? 0.4 : 1;
        this.#bar(shownSpan(sentence), this.spanTop, spanHeight, toneOf(sentence));
        this.pen.globalAlpha = 1;
      }
    }
    if (span) this.#bar(span, this.spanTop, spanHeight, toneOf(current));
    for (const edge of handles ?? []) this.#line(span[edge], this.spanTop - 6, 6, "ink");
    if (handles) this.#words(current);
    if (this.hasScale) this.#scale();
    if (playhead !== null) this.#line(playhead, 0, 2, "playhead");
  }

  // A canvas cannot read light-dark(), so the colour passes through a property that the browser resolves.
  #ink(name) {
    if (!this.#colours[name]) this.canvas.style.color = `var(--${name})`;
    this.pen.fillStyle = this.#colours[name] ??= getComputedStyle(this.canvas).color;
  }

  // A gap parts it from its neighbour, where there is room for one.
  #bar([start, end], top, height, colour) {
    const width = this.x(end) - this.x(start);
    this.#ink(colour);
    this.pen.fillRect(this.x(start), top, Math.max(width > 5 ? width - 2 : width, 1), height);
  }

  #line(frame, top, width, colour) {
    this.#ink(colour);
    this.pen.fillRect(this.x(frame) - width / 2, top, width, this.bottom - top);
  }

  // Each is a line over its sign, with its text in the first row that has room.
  #words({ spotted }) {
    const rowEnds = [-Infinity, -Infinity];
    for (const [word, start, end] of spotted.toSorted((a, b) => a[1] - b[1])) {
      const [x, width] = [this.x(start), this.pen.measureText(word).width + 6];
      const row = rowEnds.findIndex((rowEnd) => rowEnd <= x);
      this.#bar([start, end], this.spanTop + 3, 4, "word");
      if (row < 0) continue;
      rowEnds[row] = x + width + 2;
      this.pen.fillRect(x, 14 * row, 1, this.spanTop + 3 - 14 * row);
      this.pen.fillRect(x, 14 * row, width, 13);
      this.pen.fillStyle = "#1d2428";
      this.pen.fillText(word, x + 3, 14 * row + 10);
    }
  }

  #evidence(piece) {
    if (!piece.evidence) return;
    const values = (piece.values ??= Uint8Array.from(atob(piece.evidence), (letter) => letter.charCodeAt(0)));
    const step = (piece.end - piece.start) / values.length;
    const first = Math.max(Math.floor((this.range[0] - piece.start) / step) - 1, 0);
    const last = Math.min(Math.ceil((this.range[1] - piece.start) / step) + 1, values.length);
    const stride = Math.max(Math.floor((last - first) / this.width), 1);
    const base = this.spanTop - (this.hasScale ? 9 : 7);
    this.pen.beginPath();
    this.pen.moveTo(this.x(piece.start + first * step), base);
    for (let point = first; point < last; point += stride) {
      const value = Math.max(...values.subarray(point, point + stride));
      this.pen.lineTo(this.x(piece.start + (point + 0.5) * step), base - 1 - ((base - 2) * value) / 255);
    }
    this.pen.lineTo(this.x(piece.start + last * step), base);
    this.#ink("evidence");
    this.pen.fill();
  }

  #scale() {
    const step = DATA.rate * (TICK_SECONDS.find((each) => this.x(each * DATA.rate) - this.x(0) >= 80) ?? 7200);
    this.#ink("muted");
    for (let frame = Math.ceil(this.range[0] / step) * step; this.x(frame) < this.width - 64; frame += step) {
      this.pen.fillRect(this.x(frame), this.bottom + 3, 1, 11);
      this.pen.fillText(clock(frame), this.x(frame) + 4, this.bottom + 13);
    }
  }
}
