// Starts the page.

await restoreWork();
announceChange(true);
fill(
  document.querySelector("main"),
  [...sections.values()].map((section) => section.element),
);
visit(location.hash, { replace: true });
showNotice(
  countUnsaved()
    ? `Restored ${counted(countDecisions(), "decision")} from this browser.`
    : "In the queue, choose with a click or a number, and accept with Enter.",
);
