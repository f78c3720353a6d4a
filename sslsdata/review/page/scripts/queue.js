// The list of pairs beside the player.

const queue = new VirtualList(byId("queue"), 62, queueRow);

function queueRow(sentence) {
  const span = shownSpan(sentence);
  const row = html(
    "button",
    { type: "button", class: "pair", tabindex: -1, "aria-current": sentence === review.sentence },
    html("span", { class: "line", dir: "auto" }, sentence.text || "(no caption)"),
    (!SAMPLE || verdictOf(sentence)) && badge(sentence),
    html("span", { class: "line muted" }, span && `${clock(span[0])} · `, html("bdi", {}, sentence.piece.video.name)),
  );
  row.onclick = () => review.select(sentence);
  return row;
}

// A search that is not narrowed to a list also finds sentences that have no pair.
function pairsInScope(current, isSearch) {
  const lists = {
    unsure: () => (isSearch ? SENTENCES : LEAST_SURE_FIRST),
    video: () => (current?.piece.video ?? VIDEOS[0])?.sentences ?? [],
    decided: () => SENTENCES.filter((each) => each.imported || each.decision),
    unpaired: () => SENTENCES.filter((each) => !each.span),
    disputed: () => SENTENCES.filter((each) => each.dispute),
  };
  return SAMPLE ? SENTENCES : lists[byId("scope").value]();
}

// Selects `wanted` if the list holds it, and else the first pair that awaits a decision.
function fillQueue(wanted = null) {
  const words = searchedFor("pair-search");
  const all = pairsInScope(wanted ?? review.sentence, Boolean(words));
  const items = words ? all.filter((each) => hasWords(each, words)) : all;
  setText("nothing", words ? noMatch("pair-search") : "There are no pairs to show here.");
  queue.show(items);
  review.select(items.includes(wanted) ? wanted : (items.find((each) => !verdictOf(each)) ?? items[0] ?? null));
}

function openSentence(sentence) {
  byId("scope").value = "video";
  byId("pair-search").value = "";
  location.hash = "review";
  showPage(sentence);
}

byId("scope").onchange = () => fillQueue(byId("scope").value === "video" ? review.sentence : null);
byId("pair-search").oninput = () => fillQueue(review.sentence);
byId("scope").hidden = Boolean(SAMPLE);
if (!CONFIDENCES.length) byId("scope").options[0].text = "All pairs";
