// A model of AMD's RAM with one port.
module xpm_memory_spram #(
    parameter MEMORY_SIZE = 2048, MEMORY_INIT_FILE = "none", MEMORY_INIT_PARAM = "", ADDR_WIDTH_A = 6,
    parameter WRITE_DATA_WIDTH_A = 32, BYTE_WRITE_WIDTH_A = WRITE_DATA_WIDTH_A, READ_DATA_WIDTH_A = 32,
    parameter READ_LATENCY_A = 2, READ_RESET_VALUE_A = "0", WRITE_MODE_A = "read_first",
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
    output logic sbiterra, dbiterra
);
  logic [READ_DATA_WIDTH_A-1:0] unused_b;

  xclhost_memory #(
      .Size(MEMORY_SIZE), .File(MEMORY_INIT_FILE), .Contents(MEMORY_INIT_PARAM), .AddressBitsA(ADDR_WIDTH_A),
      .WriteBitsA(WRITE_DATA_WIDTH_A), .ByteBitsA(BYTE_WRITE_WIDTH_A), .ReadBitsA(READ_DATA_WIDTH_A),
      .LatencyA(READ_LATENCY_A), .ResetA(READ_RESET_VALUE_A), .ModeA(WRITE_MODE_A), .AddressBitsB(1),
      .WriteBitsB(READ_DATA_WIDTH_A), .ByteBitsB(READ_DATA_WIDTH_A), .ReadBitsB(READ_DATA_WIDTH_A)
  ) memory (
      .*, .clkb('0), .enb('0), .rstb('0), .regceb('0), .web('0), .addrb('0), .dinb('0), .doutb(unused_b)
  );

  assign {sbiterra, dbiterra} = '0;
  wire unused = &{sleep, injectsbiterra, injectdbiterra};
endmodule
