"""What each rule does, and what the run says about itself."""
