# One image for every role. Its context is the repository's root.
FROM python:3.11-slim

# The default gives torch's small CPU build. PyPI's own has CUDA 13, for NVIDIA's driver 580 or later.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
ENV PIP_NO_CACHE_DIR=1 PIP_CONSTRAINT=/opt/constraints.txt
COPY constraints.txt /opt/
RUN pip install --index-url "$TORCH_INDEX" torch

# What the user's environment needs, as pip's arguments.
ARG PACKAGES=""
# rollcast's own extras, with commas between them: the user's, and those that a role needs.
ARG EXTRAS=""
ARG ROLE_EXTRAS=""
ENV ROLLCAST_EXTRAS="$EXTRAS"
COPY . /tmp/rollcast
RUN extras=$(echo $EXTRAS $ROLE_EXTRAS | tr -s ', ' ,) \
    && pip install "/tmp/rollcast${extras:+[$extras]}" $PACKAGES && rm -r /tmp/rollcast

# A new volume takes its owner from the folder that it covers.
RUN useradd --uid 10001 --home-dir /tmp rollcast \
    && install -d -o rollcast -g rollcast /runs /keys /keys/actor /keys/learner /project
USER 10001
WORKDIR /project
ENTRYPOINT ["rollcast"]
