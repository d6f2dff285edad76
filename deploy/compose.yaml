# docker compose -f deploy/compose.yaml run --rm wellkept init
# docker compose -f deploy/compose.yaml up -d
name: wellkept

services:
  wellkept:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    restart: unless-stopped
    init: true
    stop_grace_period: 30s
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    tmpfs: [/tmp]
    volumes: ["data:/data"]
    environment:
      WELLKEPT_MONITORING__PORT: "9420"
      # An erasure rewrites the database through a temporary copy, which should not fill the RAM.
      SQLITE_TMPDIR: /data
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:9420/health')"]
      start_period: 1m

volumes:
  data:
