// Every command has a key, and a button that shows it.

const NUDGE_FRAMES = 5;
const nudging = (edge, direction) => (fine) => review.nudge(edge, direction * (fine ? 1 : NUDGE_FRAMES));
const stepping = (direction) => (fine) =>
  review.player.seek(review.player.frame + direction * (fine ? 1 : NUDGE_FRAMES));

function toggleSpeed() {
  review.player.speed = review.player.speed < 1 ? 1 : 0.5;
  review.redraw();
}

// By group: [key, its cap, what it does, the command]. A command is told whether Shift is held.
const COMMANDS = {
  Decide: [
    ["enter", "Enter", "Accept", () => review.accept()],
    ["x", "X", "Reject", () => review.reject()],
    ["u", "U", "Undo", (withShift) => (withShift ? review.redo() : review.undo())],
    ["r", "R", "Redo", () => review.redo()],
    ["delete", "Del", "Clear", () => review.clear()],
  ],
  "Move the start": [
    ["q", "Q", "Earlier", nudging(START, -1)],
    ["w", "W", "Later", nudging(START, 1)],
    ["s", "S", "Here", () => review.markHere(START)],
  ],
  "Move the end": [
    ["o", "O", "Earlier", nudging(END, -1)],
    ["p", "P", "Later", nudging(END, 1)],
    ["e", "E", "Here", () => review.markHere(END)],
  ],
  Watch: [
    [" ", "Space", "Play", () => review.toggle()],
    ["c", "C", "Clip", () => review.replay(0)],
    ["h", "H", "Slow", toggleSpeed],
    ["arrowleft", "←", "Back", stepping(-1)],
    ["arrowright", "→", "On", stepping(1)],
  ],
  Pair: [
    ["arrowup", "↑", "Prev", () => review.step(-1)],
    ["arrowdown", "↓", "Next", () => review.step(1)],
  ],
};
const BY_KEY = new Map(Object.values(COMMANDS).flatMap((group) => group.map(([key, , , run]) => [key, run])));
BY_KEY.set("backspace", BY_KEY.get("delete"));
const WITH_CONTROL = { z: "u", y: "r" };
// Only these go on while a key is held, or at the second click of a double click. Any other would act on a pair unseen.
const REPEATING = new Set(["q", "w", "o", "p", "arrowleft", "arrowright", "arrowup", "arrowdown"]);

function drawControls() {
  const groups = Object.entries(COMMANDS).map(([title, commands]) => {
    const buttons = commands.map(([key, cap, label, run]) => {
      const button = html("button", { type: "button", "data-key": key }, html("kbd", {}, cap), html("span", {}, label));
      button.onclick = (event) => (event.detail < 2 || REPEATING.has(key)) && run(event.shiftKey);
      return button;
    });
    return html("div", { role: "group", "aria-label": title }, html("span", { class: "muted" }, title), ...buttons);
  });
  byId("controls").append(...groups);
}

// On a keyboard of another script, the key in the same place does the same.
function keyOf({ key, code }) {
  return (/^[^\x00-\x7f]+$/.test(key) ? code.replace("Key", "") : key).toLowerCase();
}

function onKey(event) {
  const key = keyOf(event);
  const withControl = event.ctrlKey || event.metaKey;
  if (withControl && key === "s") {
    event.preventDefault();
    return byId("save").click();
  }
  if (byId("review-page").hidden || !review.sentence || event.altKey) return;
  if (event.target.matches("input, select")) {
    if (key === "escape" || (key === "enter" && event.target.matches("input"))) byId("desk").focus();
    return;
  }
  const pressesControl = event.target.matches("button, a") && (key === "enter" || key === " ");
  const run = BY_KEY.get(withControl ? WITH_CONTROL[key] : key);
  if (!run || pressesControl) return;
  event.preventDefault();
  if (!event.repeat || REPEATING.has(key)) run(event.shiftKey);
}

addEventListener("keydown", onKey);
// After a click, Enter and Space must mean what the page says, and not press that button again.
addEventListener("click", (event) => {
  if (event.detail && event.target.closest("button, a, option") && !byId("review-page").hidden) byId("desk").focus();
});
byId("scope").addEventListener("change", ({ target }) => target.matches(":hover") && byId("desk").focus());
