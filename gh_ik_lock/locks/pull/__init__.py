"""Let locks move the body, where a limb alone cannot reach."""
