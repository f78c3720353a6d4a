// The data that report/videos.py wrote, as linked objects: a video has pieces, and a piece has sentences.
// Times are frames of the video's clock, and a span is [start, end].

const DATA = JSON.parse(byId("data").textContent);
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
      imported: piece.verdicts[position] ?? null, // the verdict that the workspace already holds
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

function verdictOf(sentence) {
  const verdict = sentence.decision?.verdict ?? sentence.imported;
  return verdict === "withdrawn" ? null : verdict;
}

const isFixed = (sentence) => ["accepted", "moved"].includes(verdictOf(sentence));

function spanOf({ decision, span }) {
  return decision?.end ? [decision.start, decision.end].map((seconds) => Math.round(seconds * DATA.rate)) : span;
}

const levelOf = (confidence) => (confidence >= DATA.sure ? "sure" : confidence >= FAIR ? "fair" : "unsure");

// The name of the colour that a sentence has everywhere.
function toneOf(sentence) {
  if (isFixed(sentence)) return "fixed";
  if (verdictOf(sentence) || !sentence.span) return "left-out";
  return sentence.confidence === null || sentence.imported ? "plain" : levelOf(sentence.confidence);
}

function labelOf(sentence) {
  const verdict = verdictOf(sentence);
  if (verdict) return { accepted: "✓ accepted", moved: "✓ moved", rejected: "✕ rejected" }[verdict];
  if (sentence.imported) return "taken back";
  if (!sentence.span) return "no pair";
  return sentence.confidence === null ? "not reviewed" : percent(sentence.confidence);
}

const badge = (sentence) => html("span", { class: `badge ${toneOf(sentence)}` }, labelOf(sentence));

// From the nearest sentence before this one that passes the test, to the nearest after.
function gapAround({ piece, position }, test) {
  const before = piece.sentences.slice(0, position).findLast(test);
  const after = piece.sentences.slice(position + 1).find(test);
  return [before ? spanOf(before)[1] : piece.start, after ? spanOf(after)[0] : piece.end];
}

const roomOf = (sentence) => gapAround(sentence, isFixed);

// What the reviewer sees, and accepts: the span, less what reviewed neighbours have taken. Null if they leave nothing.
function proposedSpan(sentence) {
  const [low, high] = roomOf(sentence);
  if (high <= low) return null;
  const [start, end] = spanOf(sentence) ?? gapAround(sentence, spanOf);
  if (Math.min(end, high) > Math.max(start, low)) return [Math.max(start, low), Math.min(end, high)];
  const length = Math.min(Math.max(end - start, DATA.rate), high - low);
  const first = clamp(start, low, high - length);
  return [first, first + length];
}
