"""Reading a game's screen. Images are RGB, and nothing here touches a device."""
