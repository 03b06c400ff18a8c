"""Policy terms, and the retained and ceded losses under them."""
