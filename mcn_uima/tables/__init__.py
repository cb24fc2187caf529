"""Tables of links: the mention table of a run, and a site's own table with a column linked."""
