openapi: 3.1.0
info:
  title: Acme Billing
  version: "1.0"
  description: Bill customers and take their payments. Amounts are whole euro cents.
servers:
  - url: /v1
security:
  - bearer: []
  - apiKey: []
tags:
  - { name: account, description: The account that an API key belongs to. }
  - { name: customers, description: The companies that you bill. }
  - { name: invoices, description: "Bills, from draft to open to paid." }
  - { name: payments, description: Money taken against an open invoice. }
  - { name: files, description: Exports and attachments. }

paths:
  /me:
    get:
      operationId: getAccount
      tags: [account]
      summary: Get the account of the API key
      responses:
        "200":
          description: The account.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Account" }
        default: { $ref: "#/components/responses/Error" }

  /customers:
    get:
      operationId: listCustomers
      tags: [customers]
      summary: List customers, oldest first
      parameters:
        - { name: country, in: query, schema: { $ref: "#/components/schemas/Country" } }
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/After"
      responses:
        "200":
          description: A page of customers.
          headers:
            Link: { $ref: "#/components/headers/Link" }
            X-Total-Count: { $ref: "#/components/headers/Total" }
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Customer" } }
        default: { $ref: "#/components/responses/Error" }
    post:
      operationId: createCustomer
      tags: [customers]
      summary: Create a customer
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/NewCustomer" }
            example: { name: Quartz Marine, email: billing@quartz-marine.example, country: SE }
      responses:
        "201": { $ref: "#/components/responses/Customer" }
        default: { $ref: "#/components/responses/Error" }

  /customers/{id}:
    parameters:
      - { name: id, in: path, required: true, schema: { type: string }, example: cus_10001 }
    get:
      operationId: getCustomer
      tags: [customers]
      summary: Get a customer
      responses:
        "200": { $ref: "#/components/responses/Customer" }
        default: { $ref: "#/components/responses/Error" }
    patch:
      operationId: updateCustomer
      tags: [customers]
      summary: Change a customer's name, email, country or reminders
      parameters:
        - $ref: "#/components/parameters/IfMatch"
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/CustomerChange" }
      responses:
        "200": { $ref: "#/components/responses/Customer" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: deleteCustomer
      tags: [customers]
      summary: Delete a customer that has no invoices
      parameters:
        - $ref: "#/components/parameters/IfMatch"
      responses:
        "204": { description: The customer is gone. }
        default: { $ref: "#/components/responses/Error" }

  /invoices:
    get:
      operationId: listInvoices
      tags: [invoices]
      summary: List invoices, oldest first
      parameters:
        - { name: status, in: query, schema: { $ref: "#/components/schemas/Status" } }
        - { name: customer_id, in: query, schema: { type: string } }
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/After"
      responses:
        "200":
          description: A page of invoices.
          headers:
            Link: { $ref: "#/components/headers/Link" }
            X-Total-Count: { $ref: "#/components/headers/Total" }
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Invoice" } }
        default: { $ref: "#/components/responses/Error" }
    post:
      operationId: createInvoice
      tags: [invoices]
      summary: Create a draft invoice
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/NewInvoice" }
            example:
              customer_id: cus_10001
              lines: [{ description: "Support, one hour", unit_amount: 12000, quantity: 2 }]
      responses:
        "201": { $ref: "#/components/responses/Invoice" }
        default: { $ref: "#/components/responses/Error" }

  /invoices/{id}:
    parameters:
      - $ref: "#/components/parameters/InvoiceId"
    get:
      operationId: getInvoice
      tags: [invoices]
      summary: Get an invoice
      responses:
        "200": { $ref: "#/components/responses/Invoice" }
        default: { $ref: "#/components/responses/Error" }
    patch:
      operationId: updateInvoice
      tags: [invoices]
      summary: Change a draft's lines or due date
      parameters:
        - $ref: "#/components/parameters/IfMatch"
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/InvoiceChange" }
      responses:
        "200": { $ref: "#/components/responses/Invoice" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: deleteInvoice
      tags: [invoices]
      summary: Delete a draft invoice
      parameters:
        - $ref: "#/components/parameters/IfMatch"
      responses:
        "204": { description: The draft is gone. }
        default: { $ref: "#/components/responses/Error" }

  /invoices/{id}/send:
    post:
      operationId: sendInvoice
      tags: [invoices]
      summary: Send a draft invoice to its customer
      description: The invoice becomes open. It can then be paid, but not changed or deleted.
      parameters:
        - $ref: "#/components/parameters/InvoiceId"
        - $ref: "#/components/parameters/IfMatch"
      responses:
        "200": { $ref: "#/components/responses/Invoice" }
        default: { $ref: "#/components/responses/Error" }

  /payments:
    get:
      operationId: listPayments
      tags: [payments]
      summary: List payments, oldest first
      parameters:
        - { name: invoice_id, in: query, schema: { type: string } }
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/After"
      responses:
        "200":
          description: A page of payments.
          headers:
            Link: { $ref: "#/components/headers/Link" }
            X-Total-Count: { $ref: "#/components/headers/Total" }
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Payment" } }
        default: { $ref: "#/components/responses/Error" }
    post:
      operationId: createPayment
      tags: [payments]
      summary: Charge a customer for all or part of an open invoice
      description: Every request charges the customer, so one that is sent twice charges twice.
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/NewPayment" }
            example: { invoice_id: inv_10001, amount: 1000 }
      responses:
        "201": { $ref: "#/components/responses/Payment" }
        default: { $ref: "#/components/responses/Error" }

  /payments/{id}:
    get:
      operationId: getPayment
      tags: [payments]
      summary: Get a payment
      parameters:
        - { name: id, in: path, required: true, schema: { type: string }, example: pay_10001 }
      responses:
        "200": { $ref: "#/components/responses/Payment" }
        default: { $ref: "#/components/responses/Error" }

  /exports:
    post:
      operationId: startExport
      tags: [files]
      summary: Export the account's billing as CSV
      description: This takes a few seconds. The file is then at the address in Location.
      responses:
        "202": { $ref: "#/components/responses/Accepted" }
        default: { $ref: "#/components/responses/Error" }

  /exports/{id}:
    get:
      operationId: getExport
      tags: [files]
      summary: Download an export
      parameters:
        - { name: id, in: path, required: true, schema: { type: string }, example: exp_10001 }
      responses:
        "200":
          description: One row for each invoice.
          content:
            text/csv:
              schema: { type: string }
        "202": { $ref: "#/components/responses/Accepted" }
        default: { $ref: "#/components/responses/Error" }

  /invoices/{id}/attachment:
    parameters:
      - $ref: "#/components/parameters/InvoiceId"
    put:
      operationId: attachFile
      tags: [files]
      summary: Attach a file, such as a purchase order
      description: An invoice has one attachment, of up to 25 MB. A new one replaces it.
      requestBody:
        required: true
        content:
          multipart/form-data:
            schema:
              type: object
              required: [file]
              properties:
                file: { type: string, format: binary }
      responses:
        "200":
          description: What was attached.
          content:
            application/json:
              schema:
                type: object
                properties:
                  invoice_id: { type: string }
                  filename: { type: string }
                  size: { type: integer }
        default: { $ref: "#/components/responses/Error" }
    get:
      operationId: getAttachment
      tags: [files]
      summary: Download an attachment
      responses:
        "200":
          description: The file.
          content:
            application/octet-stream:
              schema: { type: string, format: binary }
        default: { $ref: "#/components/responses/Error" }

components:
  securitySchemes:
    bearer: { type: http, scheme: bearer }
    apiKey: { type: apiKey, in: header, name: X-API-KEY }

  parameters:
    InvoiceId: { name: id, in: path, required: true, schema: { type: string }, example: inv_10001 }
    Limit:
      name: limit
      in: query
      description: How many to a page.
      schema: { type: integer, minimum: 1, maximum: 100, default: 10 }
    After:
      name: after
      in: query
      description: Start after the record with this id.
      schema: { type: string }
    IfMatch:
      name: If-Match
      in: header
      description: The ETag of an earlier read. If the record has changed since, the answer is 412.
      schema: { type: string }

  headers:
    ETag: { description: The version of the record., schema: { type: string } }
    Link: { description: "The next page, if there is one.", schema: { type: string } }
    Total: { description: How many match in all., schema: { type: integer } }

  responses:
    Accepted:
      description: The export is not ready yet.
      headers:
        Location: { description: Where to ask for it., schema: { type: string } }
      content:
        application/json:
          schema:
            type: object
            properties:
              id: { type: string }
    Customer:
      description: The customer.
      headers:
        ETag: { $ref: "#/components/headers/ETag" }
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Customer" }
    Invoice:
      description: The invoice.
      headers:
        ETag: { $ref: "#/components/headers/ETag" }
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Invoice" }
    Payment:
      description: The payment.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Payment" }
    Error:
      description: What went wrong. Nothing was changed.
      content:
        application/json:
          schema:
            type: object
            required: [code, message]
            properties:
              code: { type: string }
              message: { type: string }

  schemas:
    Name: { type: string, minLength: 1, maxLength: 200 }
    Email: { type: string, format: email, maxLength: 200 }
    Country:
      type: [string, "null"]
      pattern: "^[A-Z]{2}$"
      description: A two-letter country code, such as DE.
    Reminders:
      type: string
      enum: [never, monthly, weekly]
      description: How often the customer is reminded of open invoices.
    Cents: { type: integer, minimum: 1, maximum: 100000000, description: In euro cents. }
    DueDate: { type: [string, "null"], format: date }
    Status: { type: string, enum: [draft, open, paid] }
    Method: { type: string, enum: [card, bank_transfer], default: card }
    Lines:
      type: array
      minItems: 1
      maxItems: 50
      items:
        type: object
        required: [description, unit_amount]
        additionalProperties: false
        properties:
          description: { $ref: "#/components/schemas/Name" }
          unit_amount: { $ref: "#/components/schemas/Cents" }
          quantity: { type: integer, minimum: 1, maximum: 10000, default: 1 }
    Account:
      type: object
      required: [id, name]
      properties:
        id: { type: string }
        name: { type: string }
    Customer:
      type: object
      required: [id, name, email, country, reminders]
      properties:
        id: { type: string }
        name: { $ref: "#/components/schemas/Name" }
        email: { $ref: "#/components/schemas/Email" }
        country: { $ref: "#/components/schemas/Country" }
        reminders: { $ref: "#/components/schemas/Reminders" }
    NewCustomer:
      type: object
      required: [name, email]
      additionalProperties: false
      properties: &customer-fields
        name: { $ref: "#/components/schemas/Name" }
        email: { $ref: "#/components/schemas/Email" }
        country: { $ref: "#/components/schemas/Country" }
        reminders: { $ref: "#/components/schemas/Reminders" }
    CustomerChange:
      type: object
      additionalProperties: false
      properties: *customer-fields
    Invoice:
      type: object
      required: [id, customer_id, lines, due_on, status, currency, total, amount_due]
      properties:
        id: { type: string }
        customer_id: { type: string }
        lines: { $ref: "#/components/schemas/Lines" }
        due_on: { $ref: "#/components/schemas/DueDate" }
        status: { $ref: "#/components/schemas/Status" }
        currency: { type: string, enum: [EUR] }
        total: { type: integer, description: In euro cents. }
        amount_due: { type: integer, description: The total less all payments. }
    NewInvoice:
      type: object
      required: [customer_id, lines]
      additionalProperties: false
      properties:
        customer_id: { type: string }
        lines: { $ref: "#/components/schemas/Lines" }
        due_on: { $ref: "#/components/schemas/DueDate" }
    InvoiceChange:
      type: object
      additionalProperties: false
      properties:
        lines: { $ref: "#/components/schemas/Lines" }
        due_on: { $ref: "#/components/schemas/DueDate" }
    Payment:
      type: object
      required: [id, invoice_id, amount, method]
      properties:
        id: { type: string }
        invoice_id: { type: string }
        amount: { $ref: "#/components/schemas/Cents" }
        method: { $ref: "#/components/schemas/Method" }
    NewPayment:
      type: object
      required: [invoice_id, amount]
      additionalProperties: false
      properties:
        invoice_id: { type: string }
        amount: { $ref: "#/components/schemas/Cents" }
        method: { $ref: "#/components/schemas/Method" }
