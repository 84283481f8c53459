#!/bin/sh
# Installs the package that lies beside it in an image. The user's number is fixed, so volumes outlive the image.
set -eu
groupadd --gid 8642 tensord
useradd --uid 8642 --gid tensord --no-log-init --home-dir /var/lib/tensord --shell /usr/sbin/nologin tensord
install -d -o tensord -g tensord -m 700 /var/lib/tensord /var/cache/tensord

package=$(echo "$(dirname "$0")"/tensord_*.deb)
apt-get update
DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "$package"
apt-get clean
rm -rf /var/lib/apt/lists/* "$package" "$0"
