"""Questions put to a market, answered in numbers. `footfall.reports` puts them into words."""
