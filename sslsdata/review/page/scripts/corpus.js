// The data that report/videos.py wrote, as linked objects: a video has pieces, and a piece has sentences.
// Times are frames of the video's clock, and a span is [start, end].

const DATA = JSON.parse(byId("data").textContent);
const SAMPLE = DATA.sample ?? null; // in a reviewer's folder
const FAIR = 0.6;

function readPiece(piece, video) {
  piece.video = video;
  piece.sentences = piece.sentences.map(
    ([text, cue, span = null, confidence = null, id = null, clip = null], position) => ({
      piece,
      position,
      text,
      cue,
      span, // null for a sentence that has no pair
      confidence,
      id: id === null ? null : piece.idPrefix + id,
      clip: clip === null ? null : piece.clipPrefix + clip,
      imported: piece.verdicts?.[position] ?? null, // the verdict that the workspace already holds
      known: piece.known?.[position] ?? [], // the stamps of the decisions that the workspace holds
      dispute: piece.disputes?.[position] ?? null,
      withheld: piece.withheld?.[position] ?? null, // the decoder's { span, confidence }, where that is no pair
      decision: null, // one made in this browser since
    }),
  );
  return piece.sentences;
}

const VIDEOS = DATA.videos;
for (const video of VIDEOS) {
  video.sentences = video.pieces.flatMap((piece) => readPiece(piece, video));
  video.pairs = video.sentences.filter((sentence) => sentence.span);
  video.confidence = meanConfidence(video.pairs);
}
const SENTENCES = VIDEOS.flatMap((video) => video.sentences);
const PAIRS = SENTENCES.filter((sentence) => sentence.span);
const LEAST_SURE_FIRST = PAIRS.filter((pair) => !pair.imported).sort((a, b) => a.confidence - b.confidence);
const CONFIDENCES = PAIRS.map((pair) => pair.confidence).filter((confidence) => confidence !== null);

function meanConfidence(pairs) {
  const known = pairs.filter((pair) => pair.confidence !== null);
  return known.length ? sum(known.map((pair) => pair.confidence)) / known.length : null;
}

function verdictOf({ decision, imported, known }) {
  if (decision?.verdict === "undone")
    return known.some((stamp) => !decision.replaces.includes(stamp)) ? imported : null;
  const verdict = decision?.verdict ?? imported;
  return verdict === "withdrawn" ? null : verdict;
}

const isDisputed = (sentence) => Boolean(sentence.dispute) && !sentence.decision;
const hasWords = (sentence, words) =>
  (sentence.words ??= folded(`${sentence.text}\n${sentence.piece.video.name}\n${sentence.id ?? ""}`)).includes(words);
const isFixed = (sentence) => ["accepted", "moved"].includes(verdictOf(sentence));

function spanOf({ decision, span }) {
  return decision?.end ? [decision.start, decision.end].map((seconds) => Math.round(seconds * DATA.rate)) : span;
}

const levelOf = (confidence) => (confidence >= DATA.sure ? "sure" : confidence >= FAIR ? "fair" : "unsure");

// The name of the colour that a sentence has everywhere.
function toneOf(sentence) {
  if (isFixed(sentence)) return "fixed";
  if (verdictOf(sentence) || !shownSpan(sentence)) return "left-out";
  return sentence.confidence === null || sentence.imported ? "plain" : levelOf(sentence.confidence);
}

function labelOf(sentence) {
  const verdict = verdictOf(sentence);
  if (verdict) return { accepted: "✓ accepted", moved: "✓ moved", rejected: "✕ rejected" }[verdict];
  if (isDisputed(sentence)) return "disputed";
  if (sentence.imported) return "taken back";
  if (!sentence.span)
    return sentence.withheld?.confidence ? `left out, ${percent(sentence.withheld.confidence)}` : "no pair";
  if (isDisplaced(sentence)) return "displaced";
  return sentence.confidence === null ? "not reviewed" : percent(sentence.confidence);
}

const badge = (sentence) => html("span", { class: `badge ${toneOf(sentence)}` }, labelOf(sentence));
