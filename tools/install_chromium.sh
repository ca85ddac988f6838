#!/usr/bin/env bash
# Unpacks Debian's headless Chromium, a font, and the libraries that the machine lacks, into a folder. It needs no root,
# and installs nothing on the system. FOLDER/chromium then starts the browser.
# usage: install_chromium.sh FOLDER
set -euo pipefail

folder=$1
mkdir -p "$folder"/apt/{lists,archives}/partial
apt=(apt-get -qq -o Dir::State::lists="$folder/apt/lists" -o Dir::Cache="$folder/apt" -o Debug::NoLocking=true
  -o APT::Sandbox::User="$(id -un)")
"${apt[@]}" update
"${apt[@]}" install --download-only --reinstall --no-install-recommends chromium-headless-shell fonts-dejavu-core
for package in "$folder"/apt/archives/*.deb; do
  dpkg-deb --extract "$package" "$folder"
done
rm -r "$folder/apt"

echo "<fontconfig><dir>$folder/usr/share/fonts</dir><cachedir>$folder/font-cache</cachedir></fontconfig>" \
  >"$folder/fonts.conf"
cat >"$folder/chromium" <<'END'
#!/usr/bin/env bash
folder=$(dirname "$0")
libraries=$folder/usr/lib/x86_64-linux-gnu
export LD_LIBRARY_PATH=$libraries:$libraries/pulseaudio:$folder/lib/x86_64-linux-gnu FONTCONFIG_FILE=$folder/fonts.conf
exec "$folder/usr/lib/chromium/chromium-headless-shell" "$@"
END
chmod +x "$folder/chromium"
