# A Makefile as Vitis projects have them. It knows nothing of xclhost.
TARGET ?= sw_emu
PLATFORM ?= xilinx_u250_gen3x16_xdma_4_1_202210_1
BUILD := build/$(TARGET)

run: build/host $(BUILD)/saxpy.xclbin
ifeq ($(TARGET),hw)
	build/host $(BUILD)/saxpy.xclbin
else
	emconfigutil --platform $(PLATFORM) --od build
	XCL_EMULATION_MODE=$(TARGET) build/host $(BUILD)/saxpy.xclbin
endif

$(BUILD)/saxpy.xo: saxpy.cpp
	mkdir -p $(@D)
	v++ -c -t $(TARGET) --platform $(PLATFORM) --temp_dir $(BUILD) -k saxpy $< -o $@

$(BUILD)/saxpy.xclbin: $(BUILD)/saxpy.xo
	v++ -l -t $(TARGET) --platform $(PLATFORM) --temp_dir $(BUILD) $< -o $@

build/host: native_host.cpp
	mkdir -p $(@D)
	$(CXX) -std=c++17 -I$(XILINX_XRT)/include $< -L$(XILINX_XRT)/lib -lxrt_coreutil -pthread -o $@

.PHONY: run
