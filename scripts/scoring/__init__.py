"""The scoreboard: cTAKES alone against cTAKES followed by mcn-uima, on public corpora."""
