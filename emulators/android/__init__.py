"""Android games, played from the screen over adb."""
