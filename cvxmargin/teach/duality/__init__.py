"""The curves and arrows that show duality at work in a small model. plot/ draws them."""
