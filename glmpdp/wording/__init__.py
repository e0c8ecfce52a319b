"""Every finding's words. The layers that find things hold facts, and name a template."""
