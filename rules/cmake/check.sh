# `sh check.sh FILE` touches FILE.changed unless each input is the file that paramgen recorded.
if ! { [ -f "$1.changed" ] && [ -f "$1.check" ] && . "$1.check"; }; then
    mkdir -p "${1%/*}" && touch "$1.changed"
fi
