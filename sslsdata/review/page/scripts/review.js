// The desk: one pair, its frames and timelines, and the decisions on its span.

const CONTEXT_FRAMES = DATA.rate;
// A mark this far inside a reviewed neighbour was meant for its edge.
const SNAP_FRAMES = DATA.rate;
// In order, a longer pause before the next sentence is skipped.
const LONGEST_PAUSE_FRAMES = 10 * DATA.rate;
const WIDEST_CLOSE_UP_FRAMES = 20 * DATA.rate;
// Less than this after a pair appears, a key or a click was meant for the one before.
const GLANCE_MILLISECONDS = 500;
const TOO_SHORT = "That would leave too short a clip.";
const UNSEEN = "Nothing was decided, as the clip has not been shown yet.";
const UNCAPTIONED = "Segments without captions cannot be corrected.";

class Review {
  player = new Player();
  sentence = null;
  closeUp = null;
  #whole = null;
  #dragging = new Dragging(byId("close-up"));
  #step = null; // of the moves made since the pair was selected, which one undo takes back
  #spanBeforeStep = null;
  #placed = new Set(); // the edges that those moves have placed
  #seen = new Set(); // the frames shown since the pair was selected
  #selectedAt = 0;

  constructor() {
    this.player.onChange = () => this.#drawPlayhead();
    new ResizeObserver(() => this.sentence && this.redraw()).observe(byId("close-up"));
    byId("whole").onclick = (event) => this.player.seek(this.#whole.frameAt(event));
    byId("stage").onclick = () => this.toggle();
  }

  get span() {
    const { sentence } = this;
    if (sentence.draft) return framesOf(sentence.draft.decision);
    const near = Math.min(roomOf(sentence)[START], sentence.piece.end - 1);
    return followingSpan(sentence) ?? proposedSpan(sentence) ?? guessedSpan(sentence) ?? [near, near + 1];
  }

  // The edges of `span` that neither the decoder nor the reviewer has placed.
  get guessed() {
    const { sentence } = this;
    if (sentence.draft) return sentence.draft.guessed;
    if (followingSpan(sentence)) return leaderOf(sentence).entry.leads ? [END] : EDGES;
    return proposedSpan(sentence) ? [] : EDGES;
  }

  get hasSeen() {
    return this.#hadTime && this.#hasShown(this.span);
  }

  get #hadTime() {
    return Boolean(this.#step) || performance.now() - this.#selectedAt >= GLANCE_MILLISECONDS;
  }

  // With `from`, the video plays on from that frame, without a break if it is there already.
  select(sentence, from = null) {
    captions.leave();
    const runsOn = from !== null && this.player.isPlaying && Math.abs(this.player.frame - from) < SNAP_FRAMES;
    if (!runsOn) this.player.pause();
    this.sentence = sentence;
    this.closeUp = null;
    this.#dragging.cancel();
    this.endStep();
    this.#seen.clear();
    this.#selectedAt = performance.now();
    byId("desk").hidden = !sentence;
    byId("nothing").hidden = Boolean(sentence);
    setText("hint", "");
    showPlace();
    if (!sentence) return;
    // The player moves first, since the close-up has to hold the playhead.
    if (!runsOn) this.player.open(sentence);
    if (runsOn) this.player.playOn();
    else if (from !== null) this.player.play(from, sentence.piece.end);
    else if (matchMedia("(prefers-reduced-motion: reduce)").matches) this.player.seek(this.span[START]);
    else this.replay();
    this.redraw();
  }

  step(by) {
    const next = queue[queue.indexOf(this.sentence) + by];
    if (next) this.select(next);
    else setText("hint", by > 0 ? "That is the last pair of this list." : "That is the first pair of this list.");
  }

  endStep() {
    this.#step = null;
    this.#placed.clear();
  }

  replay(context = CONTEXT_FRAMES) {
    const { span, sentence } = this;
    const isOpenEnded = context && this.guessed.includes(END);
    this.player.play(span[START] - context, isOpenEnded ? sentence.piece.end : span[END] + context);
  }

  // Beyond the pair it plays on, for a reviewer who is looking for the sentence.
  toggle() {
    const { frame, isPlaying, hasRunOut } = this.player;
    const [stop, end] = [this.span[END] + CONTEXT_FRAMES, this.sentence.piece.end];
    if (isPlaying) this.player.seek(frame);
    else if (frame === end - 1 || (hasRunOut && !isInOrder())) this.replay();
    else this.player.play(frame, frame < stop - 1 && !isInOrder() && !this.guessed.length ? stop : end);
  }

  skip(frames, keepsPlaying) {
    const { player } = this;
    if (keepsPlaying && player.isPlaying) player.play(player.frame + frames, this.sentence.piece.end);
    else player.seek(player.frame + frames);
  }

  accept() {
    const { sentence, span } = this;
    if (!isFixed(sentence) || sentence.draft) {
      if (!this.mayDecide(this.#obstacleTo(span) || this.#unplaced() || (!this.hasSeen && UNSEEN))) return;
      this.#fix(span);
    }
    this.#goOn();
  }

  // Ends this sentence at the playhead, and starts the video's next one there.
  endAndGoOn() {
    const span = this.span.with(END, this.#markAt(END));
    const isGuessed = this.guessed.includes(START) && !followingSpan(this.sentence);
    const lacksStart = isGuessed || lengthOf(span) < -SHORTEST_FRAMES;
    const slip = this.#ranOut(END) || (lacksStart && "Set the start of this sentence first, with S.");
    if (!this.mayDecide(slip || this.#obstacleTo(span) || (!this.#hasShown(span) && UNSEEN))) return;
    this.#fix(span, { leads: true });
    listInOrder(this.sentence);
    showPlace();
    this.#goOn();
  }

  reject() {
    if (verdictOf(this.sentence) !== "rejected" || this.sentence.draft) {
      // The span of a sentence that is nowhere to be found is only a guess, and so need not have been shown.
      const hasLooked = this.guessed.length ? this.#hadTime && this.#seen.size : this.hasSeen;
      if (!this.mayDecide(!hasLooked && UNSEEN)) return;
      decisions.decide(this.sentence, "rejected");
    }
    this.#goOn();
  }

  clear() {
    const { sentence } = this;
    this.endStep();
    if (verdictOf(sentence) || isDisputed(sentence) || sentence.draft) decisions.decide(sentence, "withdrawn");
  }

  undo() {
    captions.leave();
    this.#turnTo(decisions.undo(), "Undone.", "There is nothing to undo.");
  }

  redo() {
    captions.leave();
    this.#turnTo(decisions.redo(), "Redone.", "There is nothing to redo.");
  }

  // A step that is too long for the room goes as far as it can.
  nudge(edge, frames) {
    const wanted = this.span[edge] + frames;
    const reached = clamp(wanted, ...roomOf(this.sentence));
    this.move([edge], this.span.with(edge, reached === this.span[edge] ? wanted : reached));
    this.player.seek(this.span[edge] - edge);
  }

  // A mark well beyond the other edge takes that along as a guess. The playhead stays where it is.
  markHere(edge) {
    const { span, player } = this;
    const [frame, other] = [this.#markAt(edge), 1 - edge];
    const [length, isOtherGuessed] = [lengthOf(span.with(edge, frame)), this.guessed.includes(other)];
    const isOnOther = length > -SHORTEST_FRAMES || (edge === END && this.#placed.has(START));
    const isSlip = length < SHORTEST_FRAMES && !isOtherGuessed && isOnOther;
    if (this.refuses(this.#ranOut(edge) || (isSlip && TOO_SHORT))) return;
    const carries = length < SHORTEST_FRAMES || (isOtherGuessed && edge === START);
    const carried = clamp(frame + (edge === START ? 1 : -1) * lengthOf(span), ...roomOf(this.sentence));
    if (!this.move([edge], span.with(edge, frame).with(other, carries ? carried : span[other]), carries)) return;
    if (edge === END) player.seek(frame - 1);
    else if (player.isPlaying && (isInOrder() || this.guessed.length)) player.playOn();
  }

  // Places `edges`, unless something is in the way. While the other edge is a guess, the move is unfinished.
  move(edges, wanted, carries = false) {
    const { sentence, span: before } = this;
    const [span, wasGuessed] = [within(wanted, [sentence.piece.start, sentence.piece.end]), this.guessed];
    const isStuck = isSameSpan(span, before);
    const atEnd = isStuck && !isSameSpan(span, wanted) && `The ${SAMPLE ? "footage" : "video"} goes no further.`;
    const isEarly = !this.#seen.size && "Nothing was moved, as no frame has been shown yet.";
    if (!this.mayDecide(atEnd || this.#obstacleTo(span) || isEarly)) return false;
    for (const edge of edges) this.#placed.add(edge);
    if (isStuck && !wasGuessed.length) return true;
    const displaced = displacedBy(sentence, span);
    const doubted =
      wasGuessed.length || !displaced.length ? wasGuessed : EDGES.filter((edge) => !this.#placed.has(edge));
    const guessed = (carries ? EDGES : doubted).filter((edge) => !edges.includes(edge));
    if (!this.#step) this.#spanBeforeStep = wasGuessed.length ? null : before;
    if (isSameSpan(span, this.#spanBeforeStep)) {
      decisions.undo();
      this.#step = null;
    } else if (!guessed.length && !wasGuessed.length && !sentence.imported && !sentence.edited && this.#isAsCut(span))
      this.clear();
    else this.#step = decisions.decide(sentence, "moved", span, { step: this.#step, guessed });
    if (displaced.length && !guessed.length)
      setText("hint", `This took the place of ${counted(displaced.length, "other sentence")}. U undoes it.`);
    return true;
  }

  // Shows the words for what is in the way, if anything is.
  refuses(obstacle) {
    setText("hint", obstacle || "");
    return Boolean(obstacle);
  }

  mayDecide(obstacle) {
    return !this.refuses(
      (!this.player.hasVideo && "Nothing was decided, as there was no video to see.") ||
        (!this.sentence.piece.captioned && UNCAPTIONED) ||
        obstacle,
    );
  }

  redraw() {
    const { sentence, span } = this;
    const { piece } = sentence;
    const { video } = piece;
    setText("where", video.name);
    const place = `sentence ${number(video.sentences.indexOf(sentence) + 1)} of ${number(video.sentences.length)}`;
    setText("which", SAMPLE ? "" : place + (video.copyOf ? `, in a copy of ${video.copyOf}` : ""));
    byId("standing").replaceChildren(labelOf(sentence).match(/^\d/) ? "confidence " : "", badge(sentence));
    captions.draw(sentence);
    setText("pair-note", this.#note());
    const range = this.closeUp?.range;
    const holdsSpan = range && isSameSpan(within(span, range), span);
    this.closeUp = new Timeline(byId("close-up"), video, holdsSpan ? range : this.#closeRange());
    this.#whole = new Timeline(byId("whole"), video, SAMPLE ? [piece.start, piece.end] : [0, video.frames]);
    drawQueue();
    this.#drawPlayhead();
  }

  // Around the pair and the playhead, or around the playhead alone once that is far away.
  #closeRange() {
    const [{ span }, { piece }] = [this, this.sentence];
    const frame = this.player.hasVideo === false ? span[START] : this.player.frame;
    const isFar = Math.max(span[START] - frame, frame - span[END]) > WIDEST_CLOSE_UP_FRAMES / 2;
    if (isFar)
      return within([frame - WIDEST_CLOSE_UP_FRAMES / 2, frame + WIDEST_CLOSE_UP_FRAMES / 2], [piece.start, piece.end]);
    const margin = Math.max(3 * DATA.rate, lengthOf(span) / 4);
    const range = [Math.min(span[START] - margin, frame - DATA.rate), Math.max(span[END], frame) + margin];
    return within(range, [piece.start, piece.end]);
  }

  #drawPlayhead() {
    if (!this.sentence || !this.closeUp) return;
    const { frame, hasVideo, hasFrame, note, speed } = this.player;
    if (this.player.isShowing) this.#seen.add(Math.floor(frame));
    const [span, guessed, [low, high]] = [this.#dragging.span ?? this.span, this.guessed, this.closeUp.range];
    if (!this.#dragging.isActive && hasVideo && (frame < low || frame > high))
      this.closeUp.range = this.#closeRange();
    const marks = { current: this.sentence, span, playhead: hasVideo ? frame + 0.5 : null };
    this.closeUp.draw({ ...marks, handles: EDGES.filter((edge) => !guessed.includes(edge)) });
    this.#whole.draw(marks);
    const phase = frame < span[START] ? "before" : frame < span[END] || guessed.includes(END) ? "inside" : "after";
    byId("stage").dataset.phase = hasVideo ? phase : "none";
    const words = { before: "Before the clip", inside: "In the clip", after: "After the clip" }[phase];
    setText("phase", `${words} · ${clock(Math.floor(frame))}${speed === 1 ? "" : ` · speed ×${speed}`}`);
    const [start, end] = span.map((each, edge) => `${guessed.includes(edge) ? "about " : ""}${clock(each)}`);
    setText("times", `${start} to ${end} · ${duration(lengthOf(span))}`);
    const gap = hasFrame ? "" : "No clip holds this moment.";
    setText("blank", hasVideo ? gap : note || "Loading…");
    setText("media-note", hasVideo ? note : "");
  }

  #note() {
    const { sentence, guessed } = this;
    if (sentence.draft) {
      const displaced = displacedBy(sentence, this.span);
      const others = displaced.length ? ` It takes the place of ${counted(displaced.length, "other sentence")}.` : "";
      const missing = guessed.includes(END) ? `end with E${SAMPLE ? "" : " or N"}` : "start with S";
      return `This move is unfinished: set the ${missing}, or keep it as shown with Enter. Del clears it.${others}`;
    }
    if (isDisputed(sentence)) return `The reviewers disagree: ${sentence.dispute}. Your decision settles it.`;
    if (followingSpan(sentence)) return "It starts where the last one ended, or where you press S. Press N at its end.";
    if (!guessed.length) return "";
    if (!guessedSpan(sentence)) return "Its reviewed neighbours leave no room for this sentence.";
    return "This sentence has no span now. If you find it, set its start with S and its end with E.";
  }

  #fix(span, details = {}) {
    decisions.decide(this.sentence, this.#isAsCut(span) ? "accepted" : "moved", span, { step: this.#step, ...details });
    this.endStep();
  }

  // In order, the next sentence opens where a moved one ended. Rejected ones are not signed, so playback passes them.
  #goOn() {
    const { sentence } = this;
    const later = sentence.piece.sentences.slice(sentence.position + 1);
    const next = later.find((each) => verdictOf(each) !== "rejected");
    let from = null;
    if (isInOrder() && next && !verdictOf(next)) {
      const end = sentence.decision?.verdict === "moved" ? spanOf(sentence)[END] : -Infinity;
      const isNear = (proposedSpan(next)?.[START] ?? end) - end < LONGEST_PAUSE_FRAMES;
      from = followingSpan(next)?.[START] ?? (isNear ? end : null);
    }
    this.endStep();
    if (from !== null && queue.includes(next)) this.select(next, from);
    else this.step(1);
    if (SAMPLE && SENTENCES.every(verdictOf)) setText("hint", "All are judged. Now save your decisions.");
  }

  #turnTo(decision, done, impossible) {
    this.endStep();
    const sentence = decision && sentenceNear(decision);
    if (sentence && !queue.includes(sentence)) openSentence(sentence);
    else if (sentence && sentence !== this.sentence) this.select(sentence);
    setText("hint", decision ? done : impossible);
  }

  // The frame for an edge at the playhead. An end lies after the frame on screen.
  #markAt(edge) {
    const frame = Math.floor(this.player.frame) + edge;
    const nearest = clamp(frame, ...roomOf(this.sentence));
    return Math.abs(nearest - frame) <= SNAP_FRAMES ? nearest : frame;
  }

  #isAsCut(span) {
    return isSameSpan(span, this.sentence.span ?? this.sentence.withheld?.span);
  }

  #hasShown([start, end]) {
    return [...this.#seen].some((frame) => start <= frame && frame < end);
  }

  // Each of these three gives the words for what is in the way, if anything is.
  #obstacleTo(span) {
    const room = roomOf(this.sentence);
    if (span.some((frame) => frame !== clamp(frame, ...room)))
      return "A reviewed neighbour is in the way. Move its edge first.";
    if (lengthOf(span) < Math.min(SHORTEST_FRAMES, lengthOf(this.span))) return TOO_SHORT;
    return !this.player.hasMostOf(span) && "Nothing was decided, as there is no video of that stretch.";
  }

  #unplaced() {
    const { sentence, span } = this;
    if (sentence.draft || !this.guessed.length) return false;
    if (!followingSpan(sentence)) return "Nothing was decided: set its start and end first.";
    return (
      !this.#hasShown([span[END] - SHORTEST_FRAMES, span[END]]) &&
      "Nothing was decided, as its end is a guess that has not been shown yet."
    );
  }

  // Where playback stopped by itself, the playhead is no choice of the reviewer's.
  #ranOut(edge) {
    const isAtAnEnd = edge === END && [this.span[END], this.sentence.piece.end].includes(this.#markAt(END));
    return this.player.hasRunOut && !isAtAnEnd && "The clip has played to its end. First go to the frame you mean.";
  }
}

const review = new Review();
