"""Context Maintenance and Retrieval (Polyn, Norman and Kahana 2009) as fitted models. The manual is `docs/cmr.md`."""
