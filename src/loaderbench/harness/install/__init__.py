"""Install what a job needs into the cache: a library's environment, its add-ons and programs."""
