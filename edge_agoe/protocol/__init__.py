"""What stations and their server say to each other, over a link or on a USB stick."""
