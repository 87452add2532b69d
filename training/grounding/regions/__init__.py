"""The region model: a frozen detector proposes regions, and two co-attending streams choose among them."""
