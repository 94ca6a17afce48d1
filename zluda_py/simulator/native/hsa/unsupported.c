// The rest of what libamdhip64 links against. Each call fails, and says so once.
#include <stdatomic.h>

#include "gpu/report.h"
#include "hsa/abi.h"

#define UNSUPPORTED(name)                                                      \
    Status name(void) {                                                        \
        static atomic_flag said;                                               \
        if (!atomic_flag_test_and_set(&said)) report("does not model " #name); \
        return HSA_STATUS_ERROR;                                               \
    }

UNSUPPORTED(hsa_amd_coherency_set_type)
UNSUPPORTED(hsa_amd_enable_logging)
UNSUPPORTED(hsa_amd_image_create)
UNSUPPORTED(hsa_amd_interop_map_buffer)
UNSUPPORTED(hsa_amd_interop_unmap_buffer)
UNSUPPORTED(hsa_amd_svm_attributes_get)
UNSUPPORTED(hsa_amd_svm_attributes_set)
UNSUPPORTED(hsa_amd_svm_prefetch_async)
UNSUPPORTED(hsa_ext_image_create)
UNSUPPORTED(hsa_ext_image_create_with_layout)
UNSUPPORTED(hsa_ext_image_data_get_info)
UNSUPPORTED(hsa_ext_image_destroy)
UNSUPPORTED(hsa_ext_image_export)
UNSUPPORTED(hsa_ext_image_import)
UNSUPPORTED(hsa_ext_sampler_create)
UNSUPPORTED(hsa_ext_sampler_destroy)
UNSUPPORTED(hsa_memory_deregister)
UNSUPPORTED(hsa_memory_register)
