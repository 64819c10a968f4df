"""Topics, connections and clients."""
