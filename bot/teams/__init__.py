"""Everything that knows Teams and the Bot Framework. The only importer of botbuilder."""
