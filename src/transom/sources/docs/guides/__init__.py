"""Guides: Markdown and MDX files, as a site generator would find them."""
