// The list of pairs beside the player.

const queue = new VirtualList(byId("queue"), 62, queueRow);

function queueRow(sentence) {
  const span = spanOf(sentence);
  const row = html(
    "button",
    { type: "button", class: "pair", tabindex: -1, "aria-current": sentence === review.sentence },
    html("span", { class: "line", dir: "auto" }, sentence.text || "(no caption)"),
    badge(sentence),
    html("span", { class: "line muted" }, span && `${clock(span[0])} · `, html("bdi", {}, sentence.piece.video.name)),
  );
  row.onclick = () => review.select(sentence);
  return row;
}

function pairsInScope(current) {
  const scope = byId("scope").value;
  if (scope === "video") return (current?.piece.video ?? VIDEOS[0])?.sentences ?? [];
  return scope === "decided" ? SENTENCES.filter((each) => each.imported || each.decision) : LEAST_SURE_FIRST;
}

// Selects `wanted` if the list holds it, and else the first pair that awaits a decision.
function fillQueue(wanted = null) {
  const words = folded(byId("pair-search").value.trim());
  const matches = (each) =>
    (each.words ??= folded(`${each.text}\n${each.piece.video.name}\n${each.id}`)).includes(words);
  const all = pairsInScope(wanted ?? review.sentence);
  const items = words ? all.filter(matches) : all;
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
if (!CONFIDENCES.length) byId("scope").options[0].text = "All pairs";
