// The desk: one pair, its pictures and timelines, and what can be done to it.

const CONTEXT_FRAMES = DATA.rate;
// Less than this after a pair appears, a key or a click was meant for the one before.
const GLANCE_MILLISECONDS = 500;

class Review {
  player = new Player();
  sentence = null;
  span = null;
  closeUp = null;
  #whole = null;
  #dragging = new Dragging(byId("close-up"), this);
  #draft = null; // a span that only Enter makes a decision
  #isMoving = false; // whether the last decision was a move of this pair
  #seen = new Set(); // the frames shown since the pair was selected
  #selectedAt = 0;

  constructor() {
    this.player.onChange = () => this.#drawPlayhead();
    new ResizeObserver(() => this.sentence && this.redraw()).observe(byId("close-up"));
    byId("whole").onclick = (event) => this.player.seek(this.#whole.frameAt(event));
    byId("stage").onclick = () => this.toggle();
  }

  select(sentence) {
    this.player.pause();
    this.sentence = sentence;
    this.closeUp = this.#draft = null;
    this.#dragging.cancel();
    this.#isMoving = false;
    this.#seen.clear();
    this.#selectedAt = performance.now();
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

  get hasSeen() {
    const hadTime = performance.now() - this.#selectedAt >= GLANCE_MILLISECONDS;
    return hadTime && [...this.#seen].some((frame) => this.span[START] <= frame && frame < this.span[END]);
  }

  accept() {
    const { sentence, span } = this;
    if (isFixed(sentence) && !this.#draft) return this.#goOn();
    if (!this.#mayDecide(this.#obstacleTo(span) || this.#unplaced() || this.#unseen())) return;
    const isAsCut = isSameSpan(span, sentence.span ?? sentence.withheld?.span);
    this.#draft = null;
    decisions.decide(sentence, isAsCut ? "accepted" : "moved", span, this.#isMoving);
    this.#goOn();
  }

  reject() {
    if (verdictOf(this.sentence) !== "rejected") {
      if (!this.#mayDecide(this.#unseen())) return;
      this.#draft = null;
      decisions.decide(this.sentence, "rejected");
    }
    this.#goOn();
  }

  clear() {
    this.#dropDraft();
    if (verdictOf(this.sentence) || isDisputed(this.sentence)) decisions.decide(this.sentence, "withdrawn");
  }

  undo() {
    if (this.#draft) return this.#dropDraft();
    this.#turnTo(decisions.undo(), "Undone.", "There is nothing to undo.");
  }

  redo() {
    this.#turnTo(decisions.redo(), "Redone.", "There is nothing to redo.");
  }

  // A step that is too long for the room goes as far as it can.
  nudge(edge, frames) {
    const wanted = this.span[edge] + frames;
    const reached = clamp(wanted, ...roomOf(this.sentence));
    this.move(edge, this.span.with(edge, reached === this.span[edge] ? wanted : reached));
  }

  // A move that is blocked changes nothing. One with wider effects waits for Enter.
  move(edge, wanted) {
    const { sentence } = this;
    const span = within(wanted, [sentence.piece.start, sentence.piece.end]);
    const isStuck = isSameSpan(span, this.span);
    const atEnd = isStuck && !isSameSpan(span, wanted) && `The ${SAMPLE ? "footage" : "video"} goes no further.`;
    const isEarly = !this.#seen.size && "Nothing was moved, as no picture has been shown yet.";
    if (this.#mayDecide(atEnd || this.#obstacleTo(span) || isEarly) && !isStuck) {
      this.#draft = !proposedSpan(sentence) || displacedBy(sentence, span).length ? span : null;
      if (this.#draft) this.redraw();
      else decisions.decide(sentence, "moved", span, this.#isMoving);
      this.#isMoving ||= !this.#draft;
    }
    this.player.seek(this.span[edge] - edge);
  }

  // An edge set at or beyond the other takes the whole span along.
  markHere(edge) {
    const frame = Math.floor(this.player.frame) + edge;
    const length = this.span[END] - this.span[START];
    const crosses = lengthOf(this.span.with(edge, frame)) < SHORTEST_FRAMES;
    const carried = edge === START ? [frame, frame + length] : [frame - length, frame];
    this.move(edge, crosses ? carried : this.span.with(edge, frame));
  }

  redraw() {
    const { sentence } = this;
    const { piece, position } = sentence;
    const near = Math.min(roomOf(sentence)[START], piece.end - 1);
    this.span = this.#draft ?? proposedSpan(sentence) ?? guessedSpan(sentence) ?? [near, near + 1];
    setText("where", piece.video.name);
    const place = piece.video.sentences.indexOf(sentence) + 1;
    setText("which", SAMPLE ? "" : `sentence ${number(place)} of ${number(piece.video.sentences.length)}`);
    byId("standing").replaceChildren(
      !this.#draft && toneOf(sentence) === levelOf(sentence.confidence) ? "confidence " : "",
      this.#draft ? html("span", { class: "badge fair" }, "Enter keeps this") : badge(sentence),
    );
    const { before, after } = piece.video.context ?? {};
    setText("text-before", before?.toReversed().join("\n") ?? piece.sentences[position - 1]?.text ?? "");
    setText("text", sentence.text || "(no caption)");
    setText("text-after", after?.join("\n") ?? piece.sentences[position + 1]?.text ?? "");
    setNote("pair-note", this.#note());
    this.closeUp = new Timeline(byId("close-up"), piece.video, this.closeUp?.range ?? this.#rangeAround(this.span));
    this.#whole = new Timeline(
      byId("whole"),
      piece.video,
      SAMPLE ? [piece.start, piece.end] : [0, piece.video.frames],
      { scale: false },
    );
    queue.refresh();
    this.#drawPlayhead();
  }

  #rangeAround([start, end]) {
    const margin = Math.max(3 * DATA.rate, (end - start) / 2);
    return [Math.max(start - margin, this.sentence.piece.start), Math.min(end + margin, this.sentence.piece.end)];
  }

  #drawPlayhead() {
    if (!this.sentence || !this.closeUp) return;
    const { frame, hasPictures, hasPictureNow, note, speed } = this.player;
    if (this.player.isShowing) this.#seen.add(Math.floor(frame));
    const span = this.#dragging.span ?? this.span;
    const [low, high] = this.closeUp.range;
    const wanted = [Math.min(span[START], frame), Math.max(span[END], frame)];
    if (!this.#dragging.isActive && hasPictures && (wanted[0] < low || wanted[1] > high))
      this.closeUp.range = this.#rangeAround(wanted);
    const marks = { current: this.sentence, span, playhead: hasPictures ? frame + 0.5 : null };
    this.closeUp.draw({ ...marks, handles: true });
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

  #note() {
    const { sentence } = this;
    const displaced = this.#draft ? displacedBy(sentence, this.#draft) : [];
    if (displaced.length) {
      const fate =
        DATA.provenance.decoder === "align"
          ? "They will be placed again, and lose their pairs if no room is left."
          : "They stay where they are until you move them too.";
      const others = `${counted(displaced.length, "other sentence")}, from “${displaced[0].text}” on`;
      return `This takes the place of ${others}. ${fate} Enter keeps the move, and U drops it.`;
    }
    if (isDisputed(sentence)) return `The ${sentence.dispute}. Your decision settles it.`;
    if (proposedSpan(sentence)) return "";
    if (!guessedSpan(sentence)) return "Its reviewed neighbours leave no room for this sentence.";
    return "This sentence has no span now. If you find it, set its start and end, and press Enter.";
  }

  #goOn() {
    this.#isMoving = false;
    this.step(1);
    if (SAMPLE && SENTENCES.every(verdictOf)) setText("hint", "All are judged. Now save your decisions.");
  }

  #dropDraft() {
    this.#draft = null;
    this.#isMoving = false;
    this.redraw();
  }

  #turnTo(sentence, done, impossible) {
    this.#dropDraft();
    if (sentence && !queue.items.includes(sentence)) openSentence(sentence);
    else if (sentence && sentence !== this.sentence) this.select(sentence);
    setText("hint", sentence ? done : impossible);
  }

  // Each of these three gives the words for what is in the way, if anything is.
  #obstacleTo(span) {
    if (lengthOf(span) < Math.min(SHORTEST_FRAMES, lengthOf(this.span))) return "That would leave too short a clip.";
    const isOwn = isSameSpan(span, within(span, roomOf(this.sentence)));
    if (!isOwn) return "A reviewed neighbour is in the way. Move its edge first.";
    return !this.player.hasMostOf(span) && "Nothing was decided, as there are no pictures of that stretch.";
  }

  #unplaced() {
    return !this.#draft && !proposedSpan(this.sentence) && "Nothing was decided: set its start and end first.";
  }

  #unseen() {
    return !this.hasSeen && "Nothing was decided, as the clip has not been shown yet.";
  }

  #mayDecide(obstacle) {
    if (!this.player.hasPictures) obstacle = "Nothing was decided, as there was no picture to see.";
    else if (!this.sentence.piece.captioned) obstacle = "Segments without captions cannot be corrected.";
    setText("hint", obstacle || "");
    return !obstacle;
  }
}

const review = new Review();
