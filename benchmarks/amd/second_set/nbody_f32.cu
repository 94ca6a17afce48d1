// The bodies are read at addresses that all threads share.
KERNEL nbody_f32(float3 *pulls, const float4 *bodies, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float4 self = bodies[i];
    float3 pull = {0, 0, 0};
    for (int j = 0; j < n; j++) {
        float4 other = bodies[j];
        float dx = other.x - self.x, dy = other.y - self.y, dz = other.z - self.z;
        float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
        float weight = other.w * inverse * inverse * inverse;
        pull.x += weight * dx, pull.y += weight * dy, pull.z += weight * dz;
    }
    pulls[i] = pull;
}
