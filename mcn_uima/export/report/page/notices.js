// The lines that tell the reviewer where things stand: the last event, and the progress.

const totalMentions = sum(Object.values(data.overview.outcomes));

function showNotice(...content) {
  fill(byId("notice"), content).className = "";
}

function showError(...content) {
  fill(byId("notice"), content).className = "error";
}

function clearError() {
  if (byId("notice").className === "error") showNotice();
}

function showProgress() {
  const covered = sum(entries.map(coveredMentions)),
    unsaved = countUnsaved(),
    unsettled = disagreements().length;
  fill(
    byId("disputed"),
    unsettled && link("#decisions", `${counted(unsettled, "disagreement")} to settle`),
  );
  // A decision from a file may be for a text that this page had no room for.
  const atLeast = covered && entries.length < data.overview.lists.all.texts ? "at least " : "";
  fill(
    byId("coverage"),
    make("span.meter", {}, bar("confirmed", covered / totalMentions)),
    `${counted(countDecisions(), "decision")}, for ${atLeast}${number(covered)} of `,
    `${counted(totalMentions, "mention")} (${percent(covered / totalMentions)})`,
  );
  const where = {
    kept: "kept in this browser",
    writing: "keeping…",
    failed: "and this browser cannot keep them",
  };
  const saved = fill(
    byId("saved"),
    unsaved
      ? `${counted(unsaved, "change")} not in a saved file, ${where[storageState]}`
      : opinions.size && "All are in a saved file",
  );
  saved.className = unsaved ? `unsaved ${storageState === "failed" ? "error" : ""}` : "";
  byId("download").disabled = !rowsByCase.size;
  byId("undo").disabled = !undoSteps.length;
}

changeListeners.push(showProgress);
