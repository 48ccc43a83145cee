// The values differ so that no compiler makes this a memset, whose stores can bypass the cache,
// and no GPU compresses the lines.
kernel void evict(global ulong *words) {
    size_t i = get_global_id(0);
    words[i] = i * 0x9E3779B97F4A7C15ul;
}
