"""The usual event, taken on a user's stored bytes without making a `Profile`.

A domain is plain if it runs habit, and none of its controls can lapse. Its usual event is in order,
and changes nothing but the items, habit and the journal's tail. That gives the same state and the
same list as a `Profile` would, for a fraction of the cost. A simple request is answered so too. Any
other input needs the `Profile`.
"""
