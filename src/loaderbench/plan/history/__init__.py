"""The versions, revisions and locks under which results have been measured."""
