/* Open files and folders. Failures leave errno set. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

void folder_visit(int folder, void (*visit)(const char *name, void *context), void *context);

int64_t file_size(int file);
bool file_is_removed(int file);
void file_close(int file); /* takes -1, and keeps errno */
bool file_write(int file, const void *bytes, size_t size, int64_t offset);
