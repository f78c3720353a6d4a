// The desk: one pair, its pictures and timelines, and what can be done to it.

const CONTEXT_FRAMES = DATA.rate;
const START = 0;
const END = 1;

class Review {
  player = new Player();
  sentence = null;
  span = null;
  #closeUp = null;
  #whole = null;
  #drag = null; // { edge, span } while a handle is held

  constructor() {
    this.player.onChange = () => this.#drawPlayhead();
    new ResizeObserver(() => this.sentence && this.redraw()).observe(byId("close-up"));
    byId("close-up").onpointerdown = (event) => this.#grab(event);
    byId("close-up").onpointermove = (event) => this.#pull(event);
    byId("close-up").onlostpointercapture = () => this.#letGo();
    byId("whole").onclick = (event) => this.player.seek(this.#whole.frameAt(event));
    byId("stage").onclick = () => this.toggle();
  }

  select(sentence) {
    this.player.pause();
    this.sentence = sentence;
    this.#closeUp = null;
    byId("desk").hidden = !sentence;
    byId("nothing").hidden = Boolean(sentence);
    setText("hint", "");
    setText(
      "queue-count",
      sentence ? `${number(queue.items.indexOf(sentence) + 1)} of ${number(queue.items.length)}` : "",
    );
    if (!sentence) return;
    this.player.open(sentence);
    this.redraw();
    queue.reveal(queue.items.indexOf(sentence));
    if (matchMedia("(prefers-reduced-motion: reduce)").matches) this.player.seek(this.span[START]);
    else this.replay();
  }

  step(by) {
    const next = queue.items[queue.items.indexOf(this.sentence) + by];
    if (next) this.select(next);
    else setText("hint", by > 0 ? "That is the last pair of this list." : "That is the first pair of this list.");
  }

  replay(context = CONTEXT_FRAMES) {
    this.player.play(this.span[START] - context, Math.min(this.span[END] + context, this.sentence.piece.end));
  }

  // From beyond the pair it plays on, for a reviewer who is looking for the sentence.
  toggle() {
    const { frame, isPlaying } = this.player;
    const stop = Math.min(this.span[END] + CONTEXT_FRAMES, this.sentence.piece.end);
    if (isPlaying) this.player.seek(frame);
    else if (frame === stop - 1) this.replay();
    else this.player.play(frame, frame < stop ? stop : this.sentence.piece.end);
  }

  accept() {
    if (!this.#mayDecide(true)) return;
    const isAsCut = String(this.span) === String(this.sentence.span);
    if (!isFixed(this.sentence)) decisions.decide(this.sentence, isAsCut ? "accepted" : "moved", this.span);
    this.step(1);
  }

  reject() {
    if (!this.#mayDecide(false)) return;
    if (verdictOf(this.sentence) !== "rejected") decisions.decide(this.sentence, "rejected");
    this.step(1);
  }

  clear() {
    if (verdictOf(this.sentence)) decisions.decide(this.sentence, "withdrawn");
  }

  undo() {
    const sentence = decisions.undo();
    if (sentence && !queue.items.includes(sentence)) openSentence(sentence);
    else if (sentence && sentence !== this.sentence) this.select(sentence);
    setText("hint", sentence ? "Undone." : "There is nothing to undo.");
  }

  nudge(edge, frames) {
    this.#moveTo(edge, this.#withEdge(edge, this.span[edge] + frames));
  }

  // An edge set beyond the other takes the whole span along.
  markHere(edge) {
    const frame = Math.floor(this.player.frame) + edge;
    const length = this.span[END] - this.span[START];
    const crosses = edge === START ? frame >= this.span[END] : frame <= this.span[START];
    const carried = edge === START ? [frame, frame + length] : [frame - length, frame];
    this.#moveTo(edge, crosses ? carried : this.span.with(edge, frame));
  }

  redraw() {
    const { sentence } = this;
    const { piece, position } = sentence;
    this.span = proposedSpan(sentence) ?? spanOf(sentence) ?? [piece.start, piece.start + 1];
    setText("where", piece.video.name);
    const place = piece.video.sentences.indexOf(sentence) + 1;
    setText("which", `sentence ${number(place)} of ${number(piece.video.sentences.length)}`);
    byId("standing").replaceChildren(
      toneOf(sentence) === levelOf(sentence.confidence) ? "confidence " : "",
      badge(sentence),
    );
    setText("text-before", piece.sentences[position - 1]?.text ?? "");
    setText("text", sentence.text || "(no caption)");
    setText("text-after", piece.sentences[position + 1]?.text ?? "");
    this.#closeUp = new Timeline(byId("close-up"), piece.video, this.#closeUp?.range ?? this.#rangeAround(this.span));
    this.#whole = new Timeline(byId("whole"), piece.video, [0, piece.video.frames], { scale: false });
    queue.refresh();
    this.#drawPlayhead();
  }

  #rangeAround([start, end]) {
    const margin = Math.max(3 * DATA.rate, (end - start) / 2);
    return [Math.max(start - margin, this.sentence.piece.start), Math.min(end + margin, this.sentence.piece.end)];
  }

  #drawPlayhead() {
    if (!this.sentence || !this.#closeUp) return;
    const { frame, hasPictures, hasPictureNow, note, speed } = this.player;
    const span = this.#drag?.span ?? this.span;
    const [low, high] = this.#closeUp.range;
    const wanted = [Math.min(span[START], frame), Math.max(span[END], frame)];
    if (!this.#drag && hasPictures && (wanted[0] < low || wanted[1] > high))
      this.#closeUp.range = this.#rangeAround(wanted);
    const marks = { current: this.sentence, span, playhead: hasPictures ? frame + 0.5 : null };
    this.#closeUp.draw({ ...marks, handles: true });
    this.#whole.draw(marks);
    const phase = frame < span[START] ? "before" : frame < span[END] ? "inside" : "after";
    byId("stage").dataset.phase = hasPictures ? phase : "none";
    const words = { before: "Before the clip", inside: "In the clip", after: "After the clip" }[phase];
    setText("phase", `${words} · ${clock(Math.floor(frame), 2)}${speed < 1 ? " · half speed" : ""}`);
    setText("times", `${clock(span[START], 2)} to ${clock(span[END], 2)} · ${duration(span[END] - span[START])}`);
    const gap = hasPictureNow ? "" : "No clip holds this moment.";
    setNote("blank", hasPictures ? gap : note || "Loading…");
    setNote("media-note", hasPictures ? note : "");
  }

  #mayDecide(needsRoom) {
    let obstacle = "";
    if (!this.player.hasPictures) obstacle = "Nothing was decided, as there was no picture to see.";
    else if (!this.sentence.piece.captioned) obstacle = "Segments without captions cannot be corrected.";
    else if (needsRoom && !proposedSpan(this.sentence)) obstacle = "Its reviewed neighbours leave no room for it.";
    setText("hint", obstacle);
    return !obstacle;
  }

  #withEdge(edge, frame) {
    const [start, end] = this.span;
    return edge === START ? [Math.min(frame, end - 1), end] : [start, Math.max(frame, start + 1)];
  }

  #moveTo(edge, wanted) {
    if (!this.#mayDecide(true)) return;
    const [low, high] = roomOf(this.sentence);
    const span = [clamp(wanted[START], low, high - 1), clamp(wanted[END], low + 1, high)];
    if (String(span) !== String(wanted)) {
      const { start, end } = this.sentence.piece;
      const atEnd = wanted[START] < low ? low === start : high === end;
      setText(
        "hint",
        atEnd ? "The video goes no further." : "A reviewed neighbour is in the way. Move its edge first.",
      );
    }
    if (String(span) !== String(this.span)) decisions.decide(this.sentence, "moved", span);
    this.player.seek(span[edge] - edge);
  }

  #edgeUnder(event) {
    const x = this.#closeUp.x(this.#closeUp.frameAt(event));
    const [toStart, toEnd] = this.span.map((frame) => Math.abs(this.#closeUp.x(frame) - x));
    return Math.min(toStart, toEnd) > 10 ? null : toStart < toEnd ? START : END;
  }

  #grab(event) {
    const edge = this.#edgeUnder(event);
    if (edge !== null && !this.#mayDecide(true)) return;
    this.#drag = { edge, span: this.span };
    event.target.setPointerCapture(event.pointerId);
    this.player.seek(edge === null ? this.#closeUp.frameAt(event) : this.span[edge] - edge);
  }

  #pull(event) {
    event.target.classList.toggle("on-edge", (this.#drag ? this.#drag.edge : this.#edgeUnder(event)) !== null);
    if (!this.#drag) return;
    const { edge } = this.#drag;
    const frame = Math.round(this.#closeUp.frameAt(event));
    if (edge !== null) this.#drag.span = this.#withEdge(edge, frame);
    this.player.seek(edge === null ? frame : this.#drag.span[edge] - edge);
  }

  #letGo() {
    const { edge, span } = this.#drag;
    this.#drag = null;
    if (edge !== null) this.#moveTo(edge, span);
  }
}

const review = new Review();
