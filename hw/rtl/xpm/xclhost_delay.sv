// A chain of registers, which may be empty.
module xclhost_delay #(
    parameter int Bits = 1,
    parameter int Stages = 1,
    parameter bit First = 0
) (
    input  logic            clk,
    input  logic [Bits-1:0] in,
    output logic [Bits-1:0] out
);
  if (Stages == 0) begin : g_wire
    wire unused = &{clk, First};
    assign out = in;
  end else begin : g_registers
    logic [Stages*Bits-1:0] chain = {(Stages * Bits) {First}};
    always_ff @(posedge clk) chain <= (Stages * Bits)'({chain, in});
    assign out = chain[Stages*Bits-1-:Bits];
  end
endmodule
