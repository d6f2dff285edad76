# Build from the top of the checkout: docker build -f deploy/Dockerfile -t wellkept .
FROM python:3.13-slim AS build
COPY . /source
RUN python -m venv /opt/wellkept && /opt/wellkept/bin/pip install --no-cache-dir "/source[postgres]"

FROM python:3.13-slim
COPY --from=build /opt/wellkept /opt/wellkept
RUN useradd --system --uid 10001 --home-dir /data wellkept && install -d -o wellkept -m 700 /data
USER 10001
# The config, its .env file, the database and the downloaded models all go under the home folder.
ENV PATH=/opt/wellkept/bin:$PATH HOME=/data XDG_CONFIG_HOME=/data
WORKDIR /data
VOLUME /data
ENTRYPOINT ["wellkept"]
CMD ["run"]
