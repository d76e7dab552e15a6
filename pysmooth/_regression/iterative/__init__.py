"""What local likelihood and local quantiles share: each solves a window by iteration."""
