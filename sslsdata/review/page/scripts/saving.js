// Keeps the reviewer told of what is not saved, and of what to do with the file.

function showDecisions() {
  const { count, unsaved, storageFailed } = decisions;
  const judged = SAMPLE && `${number(SENTENCES.filter(verdictOf).length)} of ${number(SENTENCES.length)} judged`;
  const state = count && (unsaved ? `${number(unsaved)} not saved` : "all saved");
  setText("tally", [judged || (count && counted(count, "decision")), state].filter(Boolean).join(", "));
  byId("save").disabled = !count;
  byId("save").classList.toggle("primary", unsaved > 0);
  const warning = "This browser cannot keep more decisions through a reload. Save before you close the page.";
  if (unsaved) setNote("banner", storageFailed ? warning : "");
  if (review.sentence && !byId("review-page").hidden) review.redraw();
}

byId("save").onclick = () => {
  const name = decisions.save();
  const next = SAMPLE
    ? "Send that file to whoever sent you this folder."
    : `To apply it, run in its folder: sslsdata import-corrections ${name} -w ${DATA.workspace}`;
  setNote("banner", `Your browser is saving ${name}. ${next}`);
};
byId("reviewer").value = decisions.typedName;
byId("reviewer").oninput = ({ target }) => decisions.rename(target.value);
addEventListener("beforeunload", (event) => decisions.unsaved && event.preventDefault());
decisions.onChange = showDecisions;
