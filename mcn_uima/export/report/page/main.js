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
    : "Start with the queue. Help lists the keys.",
);
