// Where each sentence lies, once reviewed spans have taken their share.

const SHORTEST_FRAMES = 8;
const FRAMES_PER_LETTER = 2;
const START = 0;
const END = 1;
const EDGES = [START, END];
const DRIFT_FRAMES = DATA.rate;

const lengthOf = (span) => span[END] - span[START];
const within = ([start, end], [low, high]) => [Math.max(start, low), Math.min(end, high)];
const isSameSpan = (first, second) => String(first) === String(second);

// From the nearest reviewed sentence before this one to the nearest after. `renumber` clears `rooms`.
function roomOf({ piece, position }) {
  if (!piece.rooms) {
    let [low, high] = [piece.start, piece.end];
    piece.rooms = piece.sentences.map((each) => {
      const room = [low, high];
      if (isFixed(each)) low = spanOf(each)[END];
      return room;
    });
    for (const each of piece.sentences.toReversed()) {
      piece.rooms[each.position][END] = high;
      if (isFixed(each)) high = spanOf(each)[START];
    }
  }
  return piece.rooms[position];
}

// Null if no more than a scrap of the span is in the room.
function remainder(span, room) {
  const left = span && within(span, room);
  const least = span && Math.max(lengthOf(span) / 4, Math.min(SHORTEST_FRAMES, lengthOf(span)));
  return left && lengthOf(left) >= least ? left : null;
}

const shownSpan = (sentence) => (isFixed(sentence) ? spanOf(sentence) : remainder(spanOf(sentence), roomOf(sentence)));
const isDisplaced = (sentence) => Boolean(spanOf(sentence)) && !shownSpan(sentence);

// What the reviewer may accept as it is: its span, or the one that the decoder found and a filter held back.
const proposedSpan = (sentence) => shownSpan(sentence) ?? remainder(sentence.withheld?.span, roomOf(sentence));

// The sentence before this one, not counting rejected ones.
function leaderOf({ piece, position }) {
  while (--position >= 0) if (verdictOf(piece.sentences[position]) !== "rejected") return piece.sentences[position];
  return null;
}

// For someone who annotates in order: a span that starts where they ended the sentence before. That holds if they asked
// for it, or moved the whole of that sentence, since the cut is then likely to be off here too.
function followingSpan(sentence) {
  const leader = leaderOf(sentence);
  if (!leader?.entry || !isFixed(leader) || verdictOf(sentence)) return null;
  const shifts = spanOf(leader).map((frame, edge) => frame - (leader.span?.[edge] ?? Infinity));
  const hasDrifted = leader.span && (Math.min(...shifts) > DRIFT_FRAMES || Math.max(...shifts) < -DRIFT_FRAMES);
  if (!leader.entry.leads && !(hasDrifted && isInOrder())) return null;
  const [start, high] = roomOf(sentence);
  const own = sentence.span ?? sentence.withheld?.span;
  const kept = !hasDrifted && proposedSpan(sentence);
  const end = Math.min(kept ? kept[END] : start + (own ? lengthOf(own) : usualLength(sentence)), high);
  return end - start >= SHORTEST_FRAMES ? [start, end] : null;
}

const usualLength = (sentence) => Math.max(FRAMES_PER_LETTER * sentence.text.length, DATA.rate);

// Somewhere to start from, for a sentence that has no span. Null if reviewed neighbours leave no room.
function guessedSpan(sentence) {
  const [low, high] = roomOf(sentence);
  if (high - low < SHORTEST_FRAMES) return null;
  const before = sentence.piece.sentences.slice(0, sentence.position).findLast(shownSpan);
  const length = Math.min(usualLength(sentence), high - low);
  const start = clamp(sentence.cue?.[START] ?? (before ? shownSpan(before)[END] : low), low, high - length);
  return [start, start + length];
}

// The pairs that would lose their place if the sentence had this span.
function displacedBy(sentence, [start, end]) {
  return sentence.piece.sentences.filter((other) => {
    if (other === sentence || verdictOf(other) || !shownSpan(other)) return false;
    const room = other.position < sentence.position ? [-Infinity, start] : [end, Infinity];
    return !remainder(other.span, within(roomOf(other), room));
  });
}
