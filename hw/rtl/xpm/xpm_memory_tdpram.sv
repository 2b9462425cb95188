// A model of AMD's RAM with two ports that each read and write.
module xpm_memory_tdpram #(
    parameter MEMORY_SIZE = 2048, MEMORY_INIT_FILE = "none", MEMORY_INIT_PARAM = "", ADDR_WIDTH_A = 6,
    parameter WRITE_DATA_WIDTH_A = 32, BYTE_WRITE_WIDTH_A = WRITE_DATA_WIDTH_A, READ_DATA_WIDTH_A = 32,
    parameter READ_LATENCY_A = 2, READ_RESET_VALUE_A = "0", WRITE_MODE_A = "no_change", ADDR_WIDTH_B = 6,
    parameter WRITE_DATA_WIDTH_B = 32, BYTE_WRITE_WIDTH_B = WRITE_DATA_WIDTH_B, READ_DATA_WIDTH_B = 32,
    parameter READ_LATENCY_B = 2, READ_RESET_VALUE_B = "0", WRITE_MODE_B = "no_change",
    parameter CLOCKING_MODE = "common_clock",
    // The model ignores these. They only guide synthesis, or turn on features that it always has.
    // verilator lint_off UNUSEDPARAM
    parameter MEMORY_PRIMITIVE = "auto", MEMORY_OPTIMIZATION = "true", ECC_MODE = "no_ecc", ECC_TYPE = "none",
    parameter ECC_BIT_RANGE = "7:0", USE_MEM_INIT = 1, USE_MEM_INIT_MMI = 0, WAKEUP_TIME = "disable_sleep",
    parameter AUTO_SLEEP_TIME = 0, MESSAGE_CONTROL = 0, CASCADE_HEIGHT = 0, SIM_ASSERT_CHK = 0, WRITE_PROTECT = 1,
    parameter RAM_DECOMP = "auto", IGNORE_INIT_SYNTH = 0, USE_EMBEDDED_CONSTRAINT = 0, RST_MODE_A = "SYNC",
    parameter RST_MODE_B = "SYNC"
    // verilator lint_on UNUSEDPARAM
) (
    input  logic sleep,
    input  logic clka, ena,
    input  logic [ADDR_WIDTH_A-1:0] addra,
    input  logic injectsbiterra, injectdbiterra,
    input  logic [WRITE_DATA_WIDTH_A/BYTE_WRITE_WIDTH_A-1:0] wea,
    input  logic [WRITE_DATA_WIDTH_A-1:0] dina,
    input  logic rsta, regcea,
    output logic [READ_DATA_WIDTH_A-1:0] douta,
    output logic sbiterra, dbiterra,
    input  logic clkb, enb,
    input  logic [ADDR_WIDTH_B-1:0] addrb,
    input  logic injectsbiterrb, injectdbiterrb,
    input  logic [WRITE_DATA_WIDTH_B/BYTE_WRITE_WIDTH_B-1:0] web,
    input  logic [WRITE_DATA_WIDTH_B-1:0] dinb,
    input  logic rstb, regceb,
    output logic [READ_DATA_WIDTH_B-1:0] doutb,
    output logic sbiterrb, dbiterrb
);
  `include "xclhost_xpm.svh"

  xclhost_memory #(
      .Size(MEMORY_SIZE), .File(MEMORY_INIT_FILE), .Contents(MEMORY_INIT_PARAM), .AddressBitsA(ADDR_WIDTH_A),
      .WriteBitsA(WRITE_DATA_WIDTH_A), .ByteBitsA(BYTE_WRITE_WIDTH_A), .ReadBitsA(READ_DATA_WIDTH_A),
      .LatencyA(READ_LATENCY_A), .ResetA(READ_RESET_VALUE_A), .ModeA(WRITE_MODE_A), .AddressBitsB(ADDR_WIDTH_B),
      .WriteBitsB(WRITE_DATA_WIDTH_B), .ByteBitsB(BYTE_WRITE_WIDTH_B), .ReadBitsB(READ_DATA_WIDTH_B),
      .LatencyB(READ_LATENCY_B), .ResetB(READ_RESET_VALUE_B), .ModeB(WRITE_MODE_B)
  ) memory (
      .*, .clkb(is(text_t'(CLOCKING_MODE), "common_clock") ? clka : clkb)
  );

  assign {sbiterra, dbiterra, sbiterrb, dbiterrb} = '0;
  wire unused = &{sleep, injectsbiterra, injectdbiterra, injectsbiterrb, injectdbiterrb};
endmodule
