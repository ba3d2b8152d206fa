#!/usr/bin/env bash
# Stands in for Apple's C compiler and archiver while the Rust is type-checked for macOS, which links nothing.
# It makes the file that it is asked for, and leaves that empty.
previous=
for word; do
  if [ "$previous" = -o ] || [[ $word == *.a ]]; then : > "$word"; fi
  previous=$word
done
