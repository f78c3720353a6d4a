// The sentence on the desk: its spotted words and its notes, and retyping, splitting, joining and noting.

const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\u3000-\u303f\uff00-\uffef]/u;
const EDITOR_HINTS = {
  retype: "Retype the sentence. Enter keeps it, and Esc leaves it as it was.",
  note: "Your note on this sentence. Enter keeps it, and Esc leaves it as it was.",
  split: "Choose the word that starts at the playhead: click it, or use ← → and Enter. Esc cancels.",
};

// The text, with a mark on each word that the spotter found. A click on one plays that sign.
function markedText({ text, spotted }) {
  const marks = [];
  for (const [word, start, end, score] of spotted.toSorted((a, b) => a[1] - b[1])) {
    const pattern = word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
    const whole = UNSPACED.test(word) ? pattern : `(?<![\\p{L}\\p{N}])${pattern}(?![\\p{L}\\p{N}])`;
    const isFree = (match) =>
      marks.every((mark) => match.index >= mark.to || match.index + match[0].length <= mark.from);
    const match = [whole, pattern].flatMap((each) => [...text.matchAll(new RegExp(each, "giu"))]).find(isFree);
    if (!match) continue;
    const node = html("mark", { title: `Found at ${clock(start)}, with a score of ${percent(score)}` }, match[0]);
    node.onclick = () => review.player.play(start, end);
    marks.push({ from: match.index, to: match.index + match[0].length, node });
  }
  marks.sort((a, b) => a.from - b.from);
  const parts = marks.flatMap(({ from, node }, at) => [text.slice(marks[at - 1]?.to ?? 0, from), node]);
  return [...parts, text.slice(marks.at(-1)?.to ?? 0)];
}

// Where each word starts, with its opening quotation mark or bracket. The first is 0.
function wordStarts(text) {
  const words = [...new Intl.Segmenter(undefined, { granularity: "word" }).segment(text)].filter(
    (each) => each.isWordLike,
  );
  const opening = (index) => text.slice(0, index).match(/(?<=^|\s)\p{P}+$|[\p{Ps}\p{Pi}]*$/u)[0].length;
  return [...new Set([0, ...words.map(({ index }) => index - opening(index))])];
}

function notesOn({ notes, noteEntry }) {
  const all = noteEntry ? { ...notes, [noteEntry.decision.reviewer]: noteEntry.decision.note } : notes;
  return Object.entries(all).filter(([, note]) => note);
}

const ownNote = ({ notes, noteEntry }) => noteEntry?.decision.note ?? notes[decisions.reviewer] ?? "";
const editText = (sentence, texts, joins = []) => decisions.record(sentence, { verdict: "edited", texts, joins });

class Captions {
  mode = null; // one of EDITOR_HINTS while the text is being mended
  #sentence = null;
  #shown = null;
  #word = 0;

  constructor() {
    byId("editor").onsubmit = (event) => {
      event.preventDefault();
      this.close();
    };
    byId("cancel").onclick = () => this.close(false);
    addEventListener("pagehide", () => this.leave());
  }

  draw(sentence) {
    const { piece, position } = sentence;
    const { before, after } = piece.video.context ?? {};
    this.#sentence = sentence;
    setText("text-before", before?.toReversed().join("\n") ?? piece.sentences[position - 1]?.text ?? "");
    setText("text-after", after?.join("\n") ?? piece.sentences[position + 1]?.text ?? "");
    // A live region speaks whenever it is written to.
    const shown = JSON.stringify([sentence.text, sentence.spotted, this.mode === "split" && this.#word]);
    if (shown !== this.#shown) {
      const parts = this.mode === "split" ? this.#wordButtons() : markedText(sentence);
      byId("text").replaceChildren(...(sentence.text ? parts : ["(no caption)"]));
    }
    this.#shown = shown;
    const remarks = notesOn(sentence).map(([name, note]) => `Note by ${name}: ${note}`);
    if (sentence.edited && sentence.edited !== sentence.text)
      remarks.unshift(`Edited in review. It was: ${sentence.edited}`);
    byId("word-legend").hidden = !sentence.spotted.length;
    setText("remarks", remarks.join("\n"));
    byId("captions").dataset.mode = this.mode ?? "";
    setText("editor-hint", EDITOR_HINTS[this.mode] ?? "");
  }

  type(mode) {
    if (!this.#mayEdit()) return;
    review.player.pause();
    this.#open(mode);
    byId("typed").value = this.#before;
    byId("typed").focus();
  }

  split() {
    if (!this.#mayEdit() || !this.#maySplit()) return;
    const [{ span, player }, { text }] = [review, this.#sentence];
    player.seek(player.frame);
    const guess = (text.length * (player.frame - span[START])) / lengthOf(span);
    const distances = wordStarts(text).map((start) => (start ? Math.abs(start - guess) : Infinity));
    this.#word = distances.indexOf(Math.min(...distances));
    this.#open("split");
  }

  // The outer edges that the reviewer has placed are kept. If that is only one, the move is unfinished.
  join() {
    const sentence = this.#sentence;
    const next = sentence.piece.sentences[sentence.position + 1];
    if (!this.#mayEdit() || review.refuses(!next && "There is no next sentence to join.")) return;
    const both = [sentence, next];
    const spans = both.map((each) => (each.draft ? framesOf(each.draft.decision) : (shownSpan(each) ?? [])));
    const guessed = EDGES.filter((edge) => both[edge].draft?.guessed.includes(edge) ?? !isFixed(both[edge]));
    const widest = [Math.min(...spans.flat()), Math.max(...spans.flat())];
    const span = EDGES.map((edge) => (guessed.includes(edge) ? widest : spans[edge])[edge]);
    const isPlaced = both.some((each) => each.draft || isFixed(each));
    if (review.refuses(isPlaced && lengthOf(span) <= 0 && "The next sentence ends before this one starts.")) return;
    const note = ownNote(next) && plain(both.map(ownNote).join(" "));
    const space = UNSPACED.test(sentence.text.at(-1)) && UNSPACED.test(next.text[0]) ? "" : " ";
    const step = editText(sentence, [sentence.text + space + next.text], [next.text]);
    if (isPlaced) decisions.decide(sentence, "moved", span, { step, guessed });
    if (note) decisions.record(sentence, { verdict: "noted", note }, { step });
    review.select(sentence);
    setText("hint", "Joined with the next sentence. U undoes that.");
  }

  // True if the key was the editor's.
  takes(key, event) {
    if (!this.mode || event.isComposing) return Boolean(this.mode);
    const by = this.mode === "split" && { arrowleft: -1, arrowright: 1 }[key];
    if (by) {
      const direction = getComputedStyle(byId("text")).direction === "rtl" ? -1 : 1;
      this.#word = clamp(this.#word + by * direction, 1, wordStarts(this.#sentence.text).length - 1);
      this.draw(this.#sentence);
    } else if (key === "escape" || (key === "enter" && event.target !== byId("cancel"))) this.close(key === "enter");
    else return true;
    event.preventDefault();
    return true;
  }

  // What was typed is kept, even without Enter. A split needs a word to be chosen.
  leave() {
    if (this.mode) this.close(this.mode !== "split");
  }

  close(keeps = true) {
    const [mode, sentence, typed, before] = [this.mode, this.#sentence, plain(byId("typed").value), this.#before];
    this.#open(null);
    byId("desk").focus({ preventScroll: true });
    if (!keeps) return;
    if (mode === "split") return this.#maySplit() && this.#splitAtWord();
    if (typed === plain(before)) return;
    if (mode === "note") decisions.record(sentence, { verdict: "noted", note: typed });
    else if (!review.refuses(!typed && "A sentence cannot be empty. X rejects it.")) editText(sentence, [typed]);
  }

  get #before() {
    return this.mode === "note" ? ownNote(this.#sentence) : this.#sentence.text;
  }

  #open(mode) {
    this.mode = mode;
    review.endStep();
    this.draw(this.#sentence);
  }

  #wordButtons() {
    const { text } = this.#sentence;
    return wordStarts(text).map((start, at, starts) => {
      const word = text.slice(start, starts[at + 1]);
      if (!at) return word;
      const button = html("button", { type: "button", tabindex: -1, "aria-current": at === this.#word }, word);
      button.onclick = () => {
        this.#word = at;
        this.close();
      };
      return button;
    });
  }

  #splitAtWord() {
    const [sentence, [start, end], frame] = [this.#sentence, review.span, Math.floor(review.player.frame)];
    const at = wordStarts(sentence.text)[this.#word];
    const step = editText(sentence, [sentence.text.slice(0, at), sentence.text.slice(at)].map(plain));
    decisions.decide(sentence, "moved", [start, frame], { step });
    decisions.decide(sentence.piece.sentences[sentence.position + 1], "moved", [frame, end], { step });
    review.select(sentence);
    setText("hint", "Split into two sentences. U undoes that.");
  }

  #mayEdit() {
    this.leave();
    return !review.refuses(!this.#sentence.piece.captioned && UNCAPTIONED);
  }

  #maySplit() {
    const { span, player, guessed } = review;
    const isInside = Math.min(player.frame - span[START], span[END] - player.frame) >= SHORTEST_FRAMES;
    return review.mayDecide(
      (wordStarts(this.#sentence.text).length < 2 && "One word cannot be split.") ||
        (guessed.length && "Set the start and the end of the whole sentence first.") ||
        (!isInside && "First put the playhead inside the clip, where the second sentence starts."),
    );
  }
}

const captions = new Captions();
