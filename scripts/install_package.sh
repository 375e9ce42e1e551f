#!/bin/sh
# Usage: install_package.sh LINUX_NAME HOMEBREW_NAME
# Installs a system package where that needs no password. Otherwise prints the line to run.

if command -v apt-get >/dev/null; then
    line="apt-get update -qq && apt-get install -y -qq $1"
elif command -v dnf >/dev/null; then
    line="dnf install -y $1"
elif command -v pacman >/dev/null; then
    line="pacman -S --noconfirm $1"
elif command -v brew >/dev/null; then
    exec brew install "$2"
else
    echo "Install $1 with your package manager, and run make again." >&2
    exit 2
fi

echo "Installing $1..."
if [ "$(id -u)" = 0 ]; then
    DEBIAN_FRONTEND=noninteractive sh -c "$line" >/dev/null && exit
elif sudo -n true 2>/dev/null; then
    sudo -n sh -c "$line" >/dev/null && exit
fi
echo "Run this, and then make again: sudo sh -c '$line'" >&2
exit 2
