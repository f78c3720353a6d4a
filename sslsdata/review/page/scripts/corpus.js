// The data that report.py wrote, as linked objects: a video has pieces, and a piece has sentences.
// Times are frames of the video's clock, and a span is [start, end].

const DATA = JSON.parse(byId("data").textContent);
const SAMPLE = DATA.sample ?? null; // in a reviewer's folder
const FAIR = 0.6;
const NONE = Object.freeze([]); // shared, since a report may have 100,000 sentences

const commandOf = (words) => `sslsdata ${words} -w ${DATA.workspace}`;

// What a sentence has before any decision is made in this browser. `entry`, `draft` and `noteEntry` are of the log.
const UNDECIDED = {
  decision: null,
  entry: null,
  draft: null,
  noteEntry: null,
  noteStamps: [],
  plainText: null,
  searched: null,
};

function readPiece(piece, video) {
  piece.video = video;
  piece.original = piece.sentences.map(([text, cue, span = null, confidence = null, ownId = null, ownClip], at) => {
    const id = ownId === null ? null : piece.idPrefix + ownId;
    const withheld = piece.withheld?.[at];
    // An edit may change these.
    const asCut = {
      text,
      span, // null for a sentence that has no pair
      confidence,
      imported: piece.verdicts?.[at] ?? null, // the verdict that the workspace already holds
      dispute: piece.disputes?.[at] ?? null,
      edited: piece.edits?.[at] ?? null, // the text that a reviewer has changed
      stamps: piece.known?.[at] ?? NONE, // of all decisions on it that the reviewer knows of
      spotted: DATA.words?.[id] ?? NONE, // [word, start, end, score]
      // The decoder's span, where that is no pair.
      withheld: withheld
        ? { span: withheld.slice(0, 2).map((frame) => frame + piece.start), confidence: withheld[2] }
        : null,
    };
    const [notes, clip] = [piece.notes?.[at] ?? NONE, ownClip && piece.clipPrefix + ownClip];
    return { piece, cue, id, notes, clip, asCut, ...asCut, ...UNDECIDED };
  });
  piece.sentences = piece.original;
}

function renumber(video) {
  for (const piece of video.pieces) {
    piece.sentences.forEach((sentence, position) => (sentence.position = position));
    piece.rooms = null;
  }
  video.sentences = video.pieces.flatMap((piece) => piece.sentences);
}

const confidencesOf = (pairs) => pairs.map((pair) => pair.confidence).filter((confidence) => confidence !== null);
const VIDEOS = DATA.videos;
for (const video of VIDEOS) {
  for (const piece of video.pieces) readPiece(piece, video);
  renumber(video);
  video.pairs = video.sentences.filter((sentence) => sentence.span);
  const known = confidencesOf(video.pairs);
  video.confidence = known.length ? sum(known) / known.length : null;
}
const AS_CUT = VIDEOS.flatMap((video) => video.sentences);
let SENTENCES = AS_CUT; // with the reviewer's splits and joins
const PAIRS = AS_CUT.filter((sentence) => sentence.span);
const CONFIDENCES = confidencesOf(PAIRS);

function verdictOf({ decision, imported, asCut }) {
  if (decision?.verdict === "undone")
    return asCut.stamps.some((stamp) => !decision.replaces.includes(stamp)) ? imported : null;
  const verdict = decision?.verdict ?? imported;
  return verdict === "withdrawn" ? null : verdict;
}

const isDisputed = (sentence) => Boolean(sentence.dispute) && !sentence.decision;
const hasWords = (sentence, words) =>
  (sentence.searched ??= folded(`${sentence.text}\n${sentence.piece.video.name}\n${sentence.id ?? ""}`)).includes(
    words,
  );
const isFixed = (sentence) => ["accepted", "moved"].includes(verdictOf(sentence));

const framesOf = ({ start, end }) => [start, end].map((seconds) => Math.round(seconds * DATA.rate));
const spanOf = ({ decision, span }) => (decision?.end ? framesOf(decision) : span);
const levelOf = (confidence) => (confidence >= DATA.confident ? "sure" : confidence >= FAIR ? "fair" : "unsure");

// The name of the colour that a sentence has everywhere.
function toneOf(sentence) {
  if (sentence.draft) return "fair";
  if (isFixed(sentence)) return "fixed";
  if (verdictOf(sentence) || !shownSpan(sentence)) return "left-out";
  return sentence.confidence === null || sentence.imported ? "plain" : levelOf(sentence.confidence);
}

function labelOf(sentence) {
  const verdict = verdictOf(sentence);
  if (sentence.draft) return "unfinished";
  if (verdict) return { accepted: "✓ accepted", moved: "✓ moved", rejected: "✕ rejected" }[verdict];
  if (isDisputed(sentence)) return "disputed";
  if (sentence.imported) return "taken back";
  if (!sentence.span)
    return sentence.withheld?.confidence ? `left out, ${percent(sentence.withheld.confidence)}` : "no pair";
  if (isDisplaced(sentence)) return "displaced";
  return sentence.confidence === null ? "not reviewed" : percent(sentence.confidence);
}

const badge = (sentence) => tagOf(labelOf(sentence), toneOf(sentence));
